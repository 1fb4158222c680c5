// The official suite's server scenarios that hold for any server. The rest call the tools, prompts
// and resources of the suite's own example server, or need capabilities that dbtbox doesn't declare.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { test } from "node:test";
import { promisify } from "node:util";

import { serveHTTP, token } from "./dbtbox.js";

const scenarios = [
  "server-initialize",
  "ping",
  "tools-list",
  "resources-list",
  "prompts-list",
  "completion-complete",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];

// The suite can't send a token, so a proxy adds one. It passes on all else, Host and Origin included.
async function withToken(t, url) {
  const proxy = createServer((req, res) => {
    const headers = { ...req.headers, authorization: `Bearer ${token}` };
    const onward = request(url, { method: req.method, headers }, (reply) => {
      res.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.pipe(res);
    });
    onward.on("error", () => res.destroy());
    res.on("close", () => onward.destroy());
    req.pipe(onward);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  return `http://127.0.0.1:${proxy.address().port}/mcp`;
}

test("the conformance suite", { timeout: 300_000 }, async (t) => {
  const url = await withToken(t, await serveHTTP(t));
  for (const scenario of scenarios) {
    await t.test(scenario, async (t) => {
      const args = ["server", "--url", url, "--scenario", scenario];
      const { stdout } = await promisify(execFile)("node_modules/.bin/conformance", args).catch((failure) => failure);
      const summary = stdout.match(/^Passed: ([1-9]\d*)\/\1, 0 failed, 0 warnings/m);
      assert.ok(summary, stdout);
      t.diagnostic(summary[0]);
    });
  }
});
