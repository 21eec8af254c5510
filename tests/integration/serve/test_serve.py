"""The server with real models, through the official client."""

import contextlib
import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading

import httpx
import numpy as np
import openai
import psutil
import pytest
import soundfile
from support import ASR, GPT, PATIENCE_S, STORY, VOICE, eventually, gone, words

import engine_plugin as ep
from engine_plugin.serve import app, endpoint, server
from engine_plugin.serve.access import Access
from engine_plugin.serve.catalogue import Catalogue

TOKEN, QUEUE = "a-token-for-the-tests", 2
LINE = "The bridge was closed. Take the north road."
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
ENDLESS = {"messages": [{"role": "user", "content": STORY}], "grammar": 'root ::= "and on " root'}


@pytest.fixture(scope="module")
def models(shared):
    instances = [shared.create(*pair) for pair in (("gpt", GPT), ("asr", ASR), ("tts", VOICE), ("embed", "minilm"))]
    assert shared.wait_ready(PATIENCE_S)
    return Catalogue(instances, {"whisper-1": ASR})


@pytest.fixture(scope="module")
def address(shared, models):
    running = server.Server(app.build(shared, models, Access("127.0.0.1", TOKEN), QUEUE), shared)
    with server.listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        yield listener.getsockname()
        running.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def client(address):
    with openai.OpenAI(base_url=f"http://127.0.0.1:{address[1]}/v1", api_key=TOKEN, max_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def http(client):
    with httpx.Client(base_url=str(client.base_url), headers=client.auth_headers, timeout=PATIENCE_S) as http:
        yield http


def ask(client, messages=QUESTION, **more):
    return client.chat.completions.create(model=GPT, messages=messages, **{"temperature": 0, "max_tokens": 12} | more)


def begin(address, body, length=None, path="chat/completions"):
    """Send a request, or the start of one, and leave the connection open."""
    data = json.dumps(body).encode()
    head = f"POST /v1/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    connection = socket.create_connection(address, PATIENCE_S)
    connection.sendall(f"{head}Content-Length: {length or len(data)}\r\n\r\n".encode() + data)
    return connection


def test_the_served_models_are_listed(client):
    listed = {model.id: model.feature for model in client.models.list()}
    assert listed == {GPT: "gpt", ASR: "asr", VOICE: "tts", "minilm": "embed", "whisper-1": "asr"}
    assert client.models.retrieve(VOICE.upper()).id == VOICE


def test_chat_gives_what_the_instance_gives_whole_or_streamed(client, models):
    messages = [{"role": "system", "content": "Be brief."}, *QUESTION]
    options = ep.GptOptions(temperature=0, max_tokens=30)
    whole = ask(client, messages, max_tokens=30)
    *chunks, last = ask(client, messages, max_tokens=30, stream=True, stream_options={"include_usage": True})
    direct = models.find("gpt", GPT).evaluate(system="Be brief.", text=QUESTION[0]["content"], options=options)
    assert "Paris" in direct["text"] and len(chunks) > 4
    assert whole.choices[0].message.content == direct["text"]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == direct["text"]
    assert whole.choices[0].finish_reason == chunks[-1].choices[0].finish_reason == "stop"
    assert whole.usage.total_tokens == last.usage.total_tokens == direct["prompt_tokens"] + direct["tokens"]
    openai.types.chat.ChatCompletion.model_validate(whole.to_dict())
    openai.types.chat.ChatCompletionChunk.model_validate(last.to_dict())


def test_chat_ends_at_a_token_limit_or_a_stop_string(client):
    cut = ask(client, max_completion_tokens=2)
    assert (cut.choices[0].finish_reason, cut.usage.completion_tokens) == ("length", 2)
    stopped = ask(client, stop=" Paris").choices[0]
    assert (stopped.finish_reason, stopped.message.content) == ("stop", "The capital of France is")


def test_the_clients_parser_gets_a_reply_that_fits_its_class(client):
    class City(openai.BaseModel):
        name: str

    reply = client.chat.completions.parse(model=GPT, messages=QUESTION, response_format=City, temperature=0)
    assert reply.choices[0].message.parsed.name


@pytest.mark.parametrize("stream", [False, True])
def test_what_the_model_refuses_is_a_bad_request_even_in_a_stream(client, stream):
    with pytest.raises(openai.BadRequestError, match="grammar"):
        ask(client, stream=stream, extra_body={"grammar": "root ::= missing"})


def test_speech_is_transcribed_in_every_format(client, speak):
    def hear(**more):
        return client.audio.transcriptions.create(model="whisper-1", file=speak(LINE), language="en", **more)

    text = hear(temperature=0).text
    assert words(text) == words(LINE)
    assert hear(response_format="text") == text + "\n"
    *deltas, done = hear(stream=True)
    assert "".join(event.delta for event in deltas) == done.text == text
    timed = hear(response_format="verbose_json", timestamp_granularities=["word", "segment"])
    assert " ".join(word.word for word in timed.words) == " ".join(one.text for one in timed.segments) == text
    assert timed.words[0].start < timed.words[-1].end <= timed.duration + 0.1
    assert timed.duration == pytest.approx(soundfile.info(speak(LINE)).duration)
    assert hear(response_format="srt").startswith("1\n00:00:00,")
    assert hear(response_format="vtt").startswith("WEBVTT\n\n00:00:00.")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # The client deprecates this endpoint.
def test_translation_detects_the_language(client, speak):
    heard = client.audio.translations.create(model=ASR, file=speak(LINE), response_format="verbose_json")
    assert (heard.task, heard.language) == ("translate", "en") and "road" in heard.text


def test_a_bad_upload_is_named(client, http, speak):
    with pytest.raises(openai.BadRequestError, match=r"заметки\.wav cannot be decoded"):
        client.audio.transcriptions.create(model=ASR, file=("заметки.wav", b"no sound"))
    with pytest.raises(openai.BadRequestError, match=r"temperature.*must be a number"):
        client.audio.transcriptions.create(model=ASR, file=speak(LINE), temperature="warm")
    as_path = http.post("audio/transcriptions", data={"file": str(speak(LINE))})
    assert (as_path.status_code, as_path.json()["error"]["param"]) == (400, "file")
    broken = http.post("audio/transcriptions", content=b"x", headers={"Content-Type": "multipart/form-data"})
    assert (broken.status_code, broken.json()["error"]["code"]) == (400, "invalid_form")


def test_speech_is_the_same_sound_in_every_format(client):
    def say(text="Hello. Go on.", **more):
        return client.audio.speech.create(model=VOICE, voice="alloy", input=text, extra_body={"variation": 0}, **more)

    raw = np.frombuffer(say(response_format="pcm").content, "<i2") / 32_768
    assert raw.std() > 0.02
    for kind, container in {openai.omit: "MP3", "opus": "OGG", "flac": "FLAC", "wav": "WAV"}.items():
        with soundfile.SoundFile(io.BytesIO(say(response_format=kind).content)) as file:
            assert (file.format, file.samplerate) == (container, 24_000)
            assert file.frames == pytest.approx(len(raw), rel=0.02)
            assert np.corrcoef(file.read(6_000), raw[:6_000])[0, 1] > 0.9
    assert len(say(response_format="pcm", speed=2).content) < 0.8 * 2 * len(raw)
    assert soundfile.info(io.BytesIO(say("...").content)).duration < 0.5
    with pytest.raises(openai.BadRequestError, match="speaker"):
        client.audio.speech.create(model=VOICE, voice="7", input="Hello.")


def test_what_the_server_says_it_can_hear(client):
    said = client.audio.speech.create(model="tts-1", voice=VOICE, input=LINE, extra_body={"variation": 0})
    heard = client.audio.transcriptions.create(model="auto", file=("line.mp3", said.content))
    assert "closed take the north road" in words(heard.text)


def test_embeddings_are_the_instances_own_in_both_encodings(client, models):
    texts = ["a sword", "a blade", "the weather"]
    direct = models.find("embed", "auto").evaluate(texts=texts)["vectors"]
    for encoding in (openai.omit, "float"):
        reply = client.embeddings.create(model="minilm", input=texts, encoding_format=encoding)
        assert np.array_equal([item.embedding for item in reply.data], direct)
    openai.types.CreateEmbeddingResponse.model_validate(reply.to_dict())
    assert len(client.embeddings.create(model="minilm", input="a sword", dimensions=384).data) == 1
    with pytest.raises(openai.BadRequestError, match="dimensions can only be 384"):
        client.embeddings.create(model="minilm", input="a sword", dimensions=8)


def test_a_body_over_the_limit_is_refused_whether_or_not_it_says_so(address, http):
    with begin(address, {}, (app.MAX_UPLOAD_MB << 20) + 1, "audio/transcriptions") as connection:
        assert b" 413 " in connection.recv(100)
    unannounced = http.post("embeddings", content=iter([b" " * (app.MAX_JSON_MB << 20), b"{}"]))
    assert (unannounced.status_code, unannounced.json()["error"]["code"]) == (413, "request_too_large")


def test_a_client_that_stops_sending_loses_its_place(address, monkeypatch):
    monkeypatch.setattr(endpoint, "STALL_S", 0.1)
    with begin(address, {}, 100) as connection:
        assert b" 408 " in connection.recv(100)


def test_the_queue_is_bounded_and_clients_that_leave_cancel_their_jobs(address, client, models, monkeypatch):
    gpt, submitted = models.find("gpt", GPT), []
    submit = gpt.submit
    monkeypatch.setattr(
        gpt, "submit", lambda *given, **named: submitted.append(submit(*given, **named)) or submitted[-1]
    )
    with begin(address, ENDLESS | {"stream": True}) as streaming:
        assert b" 200 " in streaming.recv(100)
        with begin(address, ENDLESS):
            eventually(lambda: len(submitted) == QUEUE)
            with pytest.raises(openai.RateLimitError) as refusal:
                ask(client)
            assert refusal.value.response.headers["Retry-After"] == "1"
            assert client.embeddings.create(model="minilm", input="Other features go on.").data
    eventually(lambda: all(job.done for job in submitted))
    assert [job.state for job in submitted] == [ep.State.CANCELLED] * QUEUE
    assert "Paris" in ask(client).choices[0].message.content


def test_a_worker_that_dies_in_mid_stream_is_an_error_and_the_next_request_works(client, models):
    stream = ask(client, stream=True, max_tokens=None, extra_body=ENDLESS)
    os.kill(models.find("gpt", GPT)._runner.process.pid, signal.SIGKILL)
    with pytest.raises(openai.APIError, match="is restarting"):
        list(stream)
    assert "Paris" in ask(client).choices[0].message.content


def test_ctrl_c_ends_open_requests_and_leaves_nothing_running():
    command = [sys.executable, "-m", "engine_plugin.cli", "serve", "--gpt", GPT, "--port", "0", "--alias", f"a={GPT}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, process_group=0, **pipes))
        stack.callback(process.kill)
        url = httpx.URL(process.stdout.readline().split()[-1])
        assert url.host == "127.0.0.1"
        client = stack.enter_context(openai.OpenAI(base_url=str(url), api_key="unused", max_retries=0))
        stack.enter_context(begin((url.host, url.port), {}, 100))
        stream = client.chat.completions.create(model="a", messages=[], stream=True, extra_body=ENDLESS)
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        with pytest.raises(openai.APIError, match="The server is stopping"):
            list(stream)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=PATIENCE_S)[1]
    assert process.returncode == 130 and "Traceback" not in errors and "engine-plugin:" not in errors
    assert workers and all(map(gone, workers))


def test_replies_are_not_held_back_to_fill_a_packet():
    with server.listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
