// Loads standard input into the trace processor of Perfetto's web UI, and prints a line for each query.
// Usage: perfetto.js FOLDER QUERY... where FOLDER holds engine_bundle.js and each query gives one text.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import vm from "node:vm";

const [folder, ...queries] = process.argv.slice(2);

// The bundle is a web worker that fetches its WebAssembly, so it gets just enough of a browser.
class XMLHttpRequest {
  open(_, name) {
    this.response = readFileSync(join(folder, name));
  }
  send() {}
}
const log = { log() {}, warn() {}, error: console.error };
const worker = { XMLHttpRequest, WorkerGlobalScope: class {}, location: { href: "" }, console: log };
Object.assign(worker, { self: worker, Uint8Array, TextDecoder, performance, crypto, setTimeout });
vm.runInNewContext(readFileSync(join(folder, "engine_bundle.js"), "utf8"), worker);
await new Promise(setImmediate);
const replies = [];
const port = { postMessage: (bytes) => replies.push(bytes) };
worker.onmessage({ data: port });

// Field numbers are those of Perfetto's trace_processor.proto.
const varint = (n) => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)]);
const field = (number, bytes) =>
  Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);
function request(method, argument = Buffer.alloc(0)) {
  port.onmessage({ data: field(1, Buffer.concat([Buffer.from([2 * 8, method]), argument])) });
  return Buffer.concat(replies.splice(0)).toString();
}

const [APPEND, FINALIZE, QUERY] = [1, 2, 3];
request(APPEND, field(101, readFileSync(0)));
request(FINALIZE);
for (const query of queries) {
  const sql = `select char(171) || ifnull((${query}), '') || char(187) as answer`;
  const reply = request(QUERY, field(103, field(1, Buffer.from(sql))));
  console.log(reply.match(/«(.*)»/s)?.[1] ?? reply);
}
