// A small project, and the real binary serving it.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

const root = mkdtempSync(join(tmpdir(), "dbtbox-conformance-"));
after(() => rmSync(root, { recursive: true }));

for (const [name, content] of Object.entries({
  "dbt_project.yml": "name: shop\nprofile: shop\n",
  "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: ':memory:'}}}",
  "models/orders.sql": "select 42 as id",
})) {
  const path = join(root, "shop", name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

export const command = process.env.DBTBOX_TEST_BINARY;
export const token = randomUUID();
export const env = {
  ...process.env,
  XDG_CONFIG_HOME: root,
  DBTBOX_PROJECT_DIR: join(root, "shop"),
  DBTBOX_STATE_DIR: join(root, "state"),
  DBTBOX_POOL_SIZE: "0",
  DBTBOX_TOKEN: token,
};

// serveHTTP starts a server that ends with the test, and returns its URL.
export async function serveHTTP(t) {
  const server = spawn(command, ["serve", "--http", "127.0.0.1:0"], { env, stdio: ["ignore", "inherit", "pipe"] });
  const exited = once(server, "exit");
  t.after(() => {
    server.kill();
    return exited;
  });
  for await (const line of createInterface(server.stderr)) {
    const found = line.match(/^Serving MCP at (\S+)/);
    if (found) {
      server.stderr.pipe(process.stderr);
      return new URL(found[1]);
    }
    console.error(line);
  }
  throw new Error("the server did not start");
}

// newestJob reads the records as an operator would.
export function newestJob() {
  return JSON.parse(execFileSync(command, ["jobs", "list", "--limit", "1", "--format", "json"], { env })).jobs[0];
}
