// Upload recordings one after another. It uses XMLHttpRequest because fetch cannot report an upload's progress.

import { say } from "./forms.js";
import { UNREACHABLE, problemOf } from "./live.js";

const chooser = document.querySelector("[type=file]");
const options = document.getElementById("upload-options");
let queue = Promise.resolve();
let unfinished = 0;

class Upload {
  constructor(file) {
    this.file = file;
    this.query = new URLSearchParams([["name", file.name], ...new FormData(options)]);
    this.request = new XMLHttpRequest();
    this.card = document.getElementById("upload").content.firstElementChild.cloneNode(true);
    this.card.querySelector("h2").textContent = file.name;
    this.card.querySelector("button").addEventListener("click", () => {
      this.request.abort();
      this.card.remove();
    });
    document.getElementById("uploads").prepend(this.card);
  }

  async run() {
    if (!this.card.isConnected) return;
    if (this.file.size > chooser.dataset.limit) return this.fail(chooser.dataset.tooLarge);
    const { request } = this;
    request.upload.addEventListener("progress", ({ loaded, total }) => this.show("Uploading", loaded / total));
    request.addEventListener("progress", () => {
      const { time_s, duration_s } = this.lastLine();
      if (time_s !== undefined) this.show("Analysing", time_s / duration_s);
    });
    request.open("POST", `/recordings?${this.query}`);
    request.send(this.file);
    await new Promise((resolve) => request.addEventListener("loadend", resolve));
    this.finish();
  }

  lastLine() {
    const text = this.request.status === 200 ? this.request.responseText : "";
    const end = text.lastIndexOf("\n");
    return end < 0 ? {} : JSON.parse(text.slice(text.lastIndexOf("\n", end - 1) + 1, end));
  }

  show(stage, share) {
    const [bar, output] = this.card.querySelectorAll("progress, output");
    this.stage = stage;
    if (share < 1) {
      bar.value = share;
      say(output, `${stage}: ${Math.floor(100 * share)}%`);
    } else {
      bar.removeAttribute("value"); // The length is unknown, or only the reviews are left.
      say(output, "Analysing");
    }
  }

  finish() {
    const { status, responseText } = this.request;
    const { html, problem } = this.lastLine();
    if (html) this.card.replaceWith(new DOMParser().parseFromString(html, "text/html").body.firstElementChild);
    else if (status >= 400) this.fail(problemOf(status, responseText));
    else if (problem) this.fail(problem);
    else this.fail(this.stage ? "The connection ended early. Incidents found so far are kept." : UNREACHABLE);
  }

  fail(problem) {
    this.card.querySelector("progress").remove();
    this.card.querySelector("button").textContent = "Dismiss";
    say(this.card.querySelector("output"), problem, true);
  }
}

function enqueue(files) {
  for (const file of files) {
    const upload = new Upload(file);
    unfinished += 1;
    queue = queue.then(() => upload.run()).catch(reportError).finally(() => (unfinished -= 1));
  }
}

chooser.addEventListener("change", () => {
  enqueue(chooser.files);
  chooser.value = "";
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  enqueue(event.dataTransfer.files);
});
addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
