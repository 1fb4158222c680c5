// Both major versions of the official SDK, on both transports.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HTTPV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { command, env, newestJob, serveHTTP, token } from "./dbtbox.js";

const info = { name: "conformance", version: "0" };
const sdks = {
  "SDK 1, with sessions": {
    create: () => new ClientV1(info),
    call: (client, params, options) => client.callTool(params, undefined, options),
    Stdio: StdioV1,
    HTTP: HTTPV1,
  },
  "SDK 2, protocol 2026-07-28": {
    create: () => new Client(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
    call: (client, params, options) => client.callTool(params, options),
    Stdio: StdioClientTransport,
    HTTP: StreamableHTTPClientTransport,
  },
};
const transports = {
  stdio: (sdk) => new sdk.Stdio({ command, env }),
  HTTP: async (sdk, t) => new sdk.HTTP(await serveHTTP(t), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }),
};

const endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";

for (const [sdkName, sdk] of Object.entries(sdks)) {
  for (const [transportName, transport] of Object.entries(transports)) {
    test(`${sdkName}, on ${transportName}`, { timeout: 300_000 }, async (t) => {
      const client = sdk.create();
      await client.connect(await transport(sdk, t));
      t.after(() => client.close());
      const call = (name, args, options) => sdk.call(client, { name, arguments: args }, { timeout: 120_000, ...options });

      // From here on the SDK checks each result against its tool's output schema.
      await t.test("lists only read-only tools", async () => {
        const { tools } = await client.listTools();
        assert.ok(tools.some((tool) => tool.name === "dbt_show"));
        assert.deepEqual(tools.filter((tool) => !tool.annotations.readOnlyHint), []);
      });

      await t.test("gets rows, with rising progress", async () => {
        const steps = [];
        const result = await call("dbt_show", { models: "orders" }, { onprogress: (p) => steps.push(p.progress) });
        assert.deepEqual(result.structuredContent.rows, [[42]]);
        assert.ok(steps.length > 1 && steps.every((step, i) => i === 0 || step > steps[i - 1]), `progress: ${steps}`);
      });

      await t.test("gets a bad call's error as a result", async () => {
        const result = await call("dbt_show", { limit: "many" });
        assert.equal(result.isError, true);
        assert.equal(result.structuredContent.error.code, "invalid_params");
      });

      await t.test("cancels a running job, and carries on", async () => {
        const abort = new AbortController();
        const onprogress = (p) => p.message.startsWith("Loading") && abort.abort();
        await assert.rejects(call("dbt_compile", { sql: endless }, { signal: abort.signal, onprogress }));
        assert.ok(abort.signal.aborted);
        for (let tries = 0; newestJob().status === "running" && tries < 150; tries++) await sleep(200);
        const { tool, status } = newestJob();
        assert.deepEqual({ tool, status }, { tool: "dbt_compile", status: "cancelled" });
        assert.equal((await call("dbt_jobs", {})).structuredContent.status, "succeeded");
      });
    });
  }
}
