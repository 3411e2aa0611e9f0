import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer, type Server } from "node:net";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const children = new Set<ChildProcess>();
const folders: string[] = [];

process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.once(signal, () => process.exit(128 + constants.signals[signal]));
}

/** A folder that is gone when this process exits. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "keelson-"));
  folders.push(folder);
  return folder;
}

export async function listenOnLoopback(server: Server, port = 0) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/** Distinct, because all are held until the last is chosen. */
export async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer());
  const ports = await Promise.all(servers.map((server) => listenOnLoopback(server)));
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/**
 * Nothing is inherited but PATH: no program in the sandbox may find the user's credentials, a
 * proxy, or a metadata service.
 */
export function sealedEnvironment(extra: Record<string, string> = {}) {
  return {
    PATH: process.env.PATH,
    HOME: scratchFolder(),
    LANG: "C.UTF-8",
    AWS_ACCESS_KEY_ID: "sandbox",
    AWS_SECRET_ACCESS_KEY: "sandbox",
    AWS_EC2_METADATA_DISABLED: "true",
    METADATA_SERVER_DETECTION: "none",
    ...extra,
  };
}

let ownGroup = false;

/** Ctrl-C then calls `onInterrupt` and ends nothing, for a script that has to clean up first. */
export function surviveInterrupt(onInterrupt: () => void) {
  ownGroup = true;
  process.removeAllListeners("SIGINT").on("SIGINT", onInterrupt);
}

const KEPT_OUTPUT = 1_000_000;

/** A child process that never outlives this one. */
export class Program {
  output = "";
  readonly exited: Promise<number | null>;
  readonly #child: ChildProcess;

  constructor(
    private readonly path: string,
    args: string[],
    environment: Record<string, string> = {},
  ) {
    this.#child = spawn(path, args, {
      env: sealedEnvironment(environment),
      stdio: ["ignore", "pipe", "pipe"],
      // Ctrl-C reaches this process alone, which decides when its children end.
      detached: ownGroup,
    });
    children.add(this.#child);
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream?.on("data", (chunk) => (this.output = (this.output + chunk).slice(-KEPT_OUTPUT)));
    }
    this.exited = new Promise((resolve) => {
      this.#child.on("error", (error) => (this.output += error.message)).on("close", resolve);
    });
    void this.exited.then(() => children.delete(this.#child));
  }

  get pid() {
    return this.#child.pid!;
  }

  /** Appends all further output to a file. */
  logTo(file: string) {
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream?.on("data", (chunk) => appendFileSync(file, chunk));
    }
    return this;
  }

  /** Polls `probe` until it holds; fails with the program's last words if it exits first. */
  async until(probe: () => unknown, timeoutMs = 90_000) {
    const deadline = Date.now() + timeoutMs;
    while (
      !(await Promise.resolve()
        .then(probe)
        .catch(() => false))
    ) {
      if (!children.has(this.#child) || Date.now() > deadline) {
        throw new Error(`${this.path} did not come up:\n${this.output.slice(-3000)}`);
      }
      await sleep(50);
    }
  }

  stop(signal: NodeJS.Signals = "SIGKILL") {
    this.#child.kill(signal);
    return this.exited;
  }
}
