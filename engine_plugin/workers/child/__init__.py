"""What runs inside a worker process. The game never imports it."""
