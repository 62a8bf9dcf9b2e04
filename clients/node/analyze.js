// Send a video file to Keenwatch, and print its decisions and incidents as they come.

import { open } from "node:fs/promises";
import { basename } from "node:path";

import { createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { IncidentUpdate_Change, KeenwatchService } from "./generated/keenwatch/v1/keenwatch_pb.js";

const CHUNK_BYTES = 2 ** 20;

async function* requests(name, file) {
  yield { options: { stream: name } };
  for await (const chunk of file.createReadStream({ highWaterMark: CHUNK_BYTES })) yield { chunk };
}

const span = ({ startS, endS }) => `${startS.toFixed(1)}-${endS.toFixed(1)} s`;

function print({ case: kind, value }) {
  if (kind === "decision") {
    console.log(`decision ${span(value)}: ${value.probability.toFixed(2)}`);
  } else if (kind === "incidentUpdate") {
    const { change, incident } = value;
    const about = incident.description && `: [${incident.tags.join(", ")}] ${incident.description}`;
    console.log(`incident ${span(incident)} ${IncidentUpdate_Change[change].toLowerCase()}${about}`);
  } else if (kind === "summary") {
    console.log(value.abnormal ? "abnormal" : "normal");
  }
}

async function analyze(path, server = "http://127.0.0.1:50051") {
  if (!path) throw new Error("usage: node analyze.js VIDEO [http://HOST:PORT]");
  const client = createClient(KeenwatchService, createGrpcTransport({ baseUrl: server }));
  const token = process.env.KEENWATCH_TOKEN;
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  for await (const { event } of client.analyzeVideo(requests(basename(path), await open(path)), { headers })) {
    print(event.kind);
  }
}

try {
  await analyze(...process.argv.slice(2));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
