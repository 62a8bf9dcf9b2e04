// Upload recordings one after another. It uses XMLHttpRequest because fetch cannot report an upload's progress.

import { say } from "./forms.js";
import { UNREACHABLE, problemOf, refresh } from "./live.js";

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
    request.upload.addEventListener("progress", ({ loaded, total }) => this.show(loaded / total));
    request.open("POST", `/recordings?${this.query}`);
    request.send(this.file);
    await new Promise((resolve) => request.addEventListener("loadend", resolve));
    if (request.status !== 202) return this.fail(request.status ? problemOf(request.status, request.responseText) : UNREACHABLE);
    await refresh(); // The list of recordings has it now.
    this.card.remove();
  }

  show(share) {
    this.card.querySelector("progress").value = share;
    say(this.card.querySelector("output"), `Uploading: ${Math.floor(100 * share)}%`);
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

function takeChosen() {
  enqueue(chooser.files);
  chooser.value = "";
}

takeChosen(); // On a slow connection, files can be chosen before this script has come.
chooser.addEventListener("change", takeChosen);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  enqueue(event.dataTransfer.files);
});
addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
