"""From a publisher's safetensors checkpoint to what our runtimes load."""

from pathlib import Path

from engine_plugin.models.store import Progress


def convert(
    name: str,
    feature: str,
    checkpoint: Path,
    target: Path,
    pre_tokenizer: str,
    progress: Progress,
    quantisation: str | None = None,
) -> str:
    """Fill the folder `target`, and return what to load inside it. The importers take a second to import."""
    step = f"Converting {name}"
    if feature == "asr":
        from engine_plugin.models.import_whisper import import_whisper

        progress(step, None)
        import_whisper(checkpoint, target)
        return "."
    from engine_plugin.models.import_llama import import_llama

    file = target / "model.gguf"
    import_llama(checkpoint, file, pre_tokenizer, quantisation or "Q8_0", lambda fraction: progress(step, fraction))
    return file.name
