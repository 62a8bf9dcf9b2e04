"""OpenAI-compatible servers on loopback: Ollama and llama.cpp with SmolVLM2, and a scripted one for a larger model."""

import base64
import json
import shutil
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from keenwatch.config.loading import load_profile
from keenwatch.video.pictures import from_jpeg
from peers import Process, program
from processes import free_port
from scripted import level_of

KEY, NAME = "a-key-of-the-tests", "smolvlm2-500m-video-instruct"


class LlamaCpp(Process):
    def __init__(self, language, vision):
        port = free_port()
        self.settings = {"url": f"http://127.0.0.1:{port}/v1", "model": NAME, "api_key": KEY}
        options = ["--alias", NAME, "--api-key", KEY, "--ctx-size", "2048", "--parallel", "1", "--offline"]
        files = ["--model", language, "--mmproj", vision]
        super().__init__(port, [program("llama-server"), "--host", "127.0.0.1", "--port", str(port), *files, *options])

    def _answers(self):
        return super()._answers() and httpx.get(f"http://127.0.0.1:{self.port}/health", trust_env=False).is_success


class Ollama(Process):
    def __init__(self, language, vision):
        port, folder = free_port(), language.parent
        self.settings = {"url": f"http://127.0.0.1:{port}", "model": NAME}
        env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        super().__init__(port, [program("ollama"), "serve"], env=env)
        template = (
            '<|im_start|>{{ range .Messages }}{{ if eq .Role "user" }}User:{{ .Content }}<end_of_utterance>\n'
            "Assistant:{{ else }} {{ .Content }}{{ end }}{{ end }}"
        )
        (folder / "Modelfile").write_text(f'FROM {language}\nFROM {vision}\nTEMPLATE """{template}"""\n')
        subprocess.run([program("ollama"), "create", NAME], cwd=folder, env=env, check=True, capture_output=True)


@pytest.fixture(scope="session", params=["ollama", "llama-server"])
def model_server(request, tmp_path_factory):
    program(request.param)
    from gguf_files import convert

    folder = tmp_path_factory.mktemp("gguf")
    files = convert(load_profile("cpu").models.scoring, folder)
    with {"ollama": Ollama, "llama-server": LlamaCpp}[request.param](*files) as server:
        yield server
    shutil.rmtree(folder)


@dataclass
class ScriptedServer:
    """Its margin is the last picture's level plus `bias`."""

    bias: float = 0
    refuses: tuple = ()
    """Fields of a request."""
    ignores: tuple = ()
    thinks_unless: str = ""
    """A field. Without it, the first 100 tokens go on thinking."""
    box_scale: tuple = (1000, 1000)
    most_pictures: int = 99
    is_blind: bool = False
    status: int = 200
    may_answer: threading.Event = field(default_factory=threading.Event)
    requests: list = field(default_factory=list)
    pictures: list = field(default_factory=list)
    keys: set = field(default_factory=set)

    def __enter__(self):
        self.may_answer.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"model": self}))
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.settings = {"url": f"http://127.0.0.1:{self._server.server_port}", "model": "large"}
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        self.requests.append(request)
        self.may_answer.wait()
        *images, text = request["messages"][0]["content"]
        pictures = [from_jpeg(base64.b64decode(each["image_url"]["url"].partition(",")[2])) for each in images]
        if request.keys() & set(self.refuses) or len(pictures) > self.most_pictures:
            return 400, {"error": {"message": "not supported"}}
        self.pictures += pictures
        request = {name: value for name, value in request.items() if name not in self.ignores}
        margin = level_of(pictures[-1]) + self.bias
        message = {"role": "assistant", "content": self._words(text["text"], margin, "response_format" in request)}
        if self.thinks_unless and self.thinks_unless not in request:
            message |= {"reasoning": "Hmm.", "content": message["content"] * (request["max_tokens"] > 100)}
        tokens = [{"token": " Yes", "logprob": min(margin, 0)}, {"token": "no", "logprob": min(-margin, 0)}]
        logprobs = {"content": [tokens[0] | {"top_logprobs": tokens}]} if request.get("logprobs") else None
        return 200, {"choices": [{"index": 0, "message": message, "logprobs": logprobs}]}

    def _words(self, text, margin, has_schema):
        if has_schema or "bbox_2d" in text:
            corners = [round(at * self.box_scale[n % 2]) for n, at in enumerate((0.6, 0.1, 0.9, 0.5))]
            box = json.dumps({"bbox_2d": corners, "confidence": 0.9})
            return box if has_schema else f"```json\n{box}\n```"
        replies = {
            "What colour": "I see no picture." if self.is_blind else "Red.",
            "shapes": '["red square", "blue disc"]',
            "animals": "[]",
            "first phrase": '["smoke"]',
            "yes or no": "Yes." if margin > 0 else "No.",
        }
        return next((reply for cue, reply in replies.items() if cue in text), "A shed is on fire.")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": []})

    def do_POST(self):
        self._send(*self.model.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def _send(self, status, body):
        self.model.keys.add(key := self.headers["Authorization"])
        if self.model.status != 200:
            status, body = self.model.status, {"error": {"message": f"Not now,\n{key}"}}
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
