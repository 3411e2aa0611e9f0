import { spawnSync } from "node:child_process";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Program, scratchFolder } from "../../sandbox/processes.ts";
import { locate } from "../../sandbox/programs.ts";
import { ROOT } from "../../sandbox/sandbox.ts";
import { logOf } from "./commands.ts";
import { unpackedPackages } from "./debian.ts";

/**
 * The rig's end of the host's only link. It is the first service address, which every API server
 * here has in its certificate.
 */
export const GATEWAY = "10.96.0.1";

const NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--pid", "--cgroup", "--fork"];

/** The folder that holds it. */
export async function findContainerd() {
  const installed = locate("containerd");
  if (installed) return dirname(installed);
  const unpacked = await unpackedPackages(["containerd"]);
  return unpacked && join(unpacked, "usr/bin");
}

export function whyNoRealHost(containerd: string | undefined) {
  if (!containerd) return "there is no containerd, and no apt-get to fetch it with";
  const isRoot = /^\s*0\s+0\s+4294967295/.test(readFileSync("/proc/self/uid_map", "utf8"));
  const trial = [...NAMESPACES, "ip", "link", "add", "type", "veth"];
  if (isRoot && spawnSync("unshare", trial).status === 0) return undefined;
  return "a kubelet needs real root, with the right to make namespaces and a veth pair";
}

/** A server made of namespaces, with the built agent, containerd and an idle kubelet. */
export class RealHost {
  /** Its /etc/keelson: the one folder of this machine's that it can write. */
  readonly #shared = scratchFolder();
  readonly program: Program;

  constructor(name: string, programs: { kubelet: string; containerd?: string }) {
    const boot = join(import.meta.dirname, "real-host.sh");
    this.program = new Program("unshare", [...NAMESPACES, "--kill-child", "bash", boot], {
      NAME: name,
      GATEWAY,
      RIG_NETWORK: `/proc/${process.pid}/ns/net`,
      NEW_ROOT: scratchFolder(),
      SHARED: this.#shared,
      KEELSON: ROOT,
      NODE: dirname(process.execPath),
      KUBERNETES: dirname(programs.kubelet),
      CONTAINERD: programs.containerd!,
    }).logTo(logOf(`host-${name}`));
  }

  up() {
    return this.program.until(() => this.program.output.includes("the host is up"));
  }

  /** Starts the agent, or restarts it, with this bootstrap kubeconfig. */
  enrolWith(kubeconfig: string) {
    writeFileSync(join(this.#shared, "next"), kubeconfig);
    renameSync(join(this.#shared, "next"), join(this.#shared, "new-bootstrap.yaml"));
  }

  /** What its systemctl has done to the kubelet, and what its scripts have noted. */
  get acts() {
    return readFileSync(join(this.#shared, "acts"), "utf8").trimEnd().split("\n");
  }

  stop() {
    return this.program.stop();
  }
}
