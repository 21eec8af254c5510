"""POST /v1/embeddings"""

import asyncio
import base64
from typing import Any

from starlette.responses import Response

from engine_plugin.core.results import Values
from engine_plugin.serve.call import ApiRequest, json_reply

MAX_TEXTS = 2048


async def embed(call: ApiRequest) -> Response:
    fields = await call.fields()
    instance = call.models.find("embed", fields.get("model", str))
    texts, dimensions = fields.texts("input"), fields.get("dimensions", int)
    packed = fields.choice("encoding_format", ("float", "base64"), "float") == "base64"
    if not 1 <= len(texts) <= MAX_TEXTS:
        raise fields.wrong("input", f"must hold from 1 to {MAX_TEXTS} texts, not {len(texts)}.")
    outputs = await call.evaluate(instance, texts=texts)
    if dimensions not in (None, width := outputs["vectors"].shape[1]):
        raise fields.wrong("dimensions", f"can only be {width} for {instance.model}. Leave it out.")
    return await asyncio.to_thread(lambda: json_reply(_body(instance.model, outputs, packed)))


def _body(model: str, outputs: Values, packed: bool) -> dict[str, Any]:
    rows = [
        base64.b64encode(row.astype("<f4").tobytes()).decode() if packed else row.tolist() for row in outputs["vectors"]
    ]
    data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), outputs["tokens"]) if "tokens" in outputs else None
    return {"object": "list", "data": data, "model": model, "usage": usage}
