"""An engine's instances over HTTP, in OpenAI's protocol. It needs the `serve` extra."""
