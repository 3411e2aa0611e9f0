import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { cacheEntry, condaPrograms, findPrograms, runAloud } from "../../sandbox/programs.ts";
import { findCloudInit } from "./cloud-init.ts";
import { findContainerd } from "./real-host.ts";

const MODULE = "sigs.k8s.io/cluster-api";
/** Without debugging information, which is slow to write. */
const QUICK_BUILD = ["-gcflags=all=-dwarf=false", "-ldflags=-s -w"];
const PINNED_IN = join(import.meta.dirname, "../capi");

/** Cluster API's managers, by the name that clusterctl gives each. */
export const CAPI_MANAGERS = [
  { name: "cluster-api", source: "", file: "core-components.yaml", type: "CoreProvider" },
  {
    name: "bootstrap-kubeadm",
    source: "/bootstrap/kubeadm",
    file: "bootstrap-components.yaml",
    type: "BootstrapProvider",
  },
  {
    name: "control-plane-kubeadm",
    source: "/controlplane/kubeadm",
    file: "control-plane-components.yaml",
    type: "ControlPlaneProvider",
  },
];

async function pinnedCapi(kustomize: string) {
  const pins = readFileSync(join(PINNED_IN, "go.mod"), "utf8");
  const { folder, fill } = cacheEntry(pins);
  await fill(async () => {
    const { go } = await condaPrograms(["go-nocgo=1.26.3"], ["go"]);
    const build = (name: string, source: string) =>
      runAloud(
        go,
        ["build", ...QUICK_BUILD, "-o", join(folder, name), MODULE + source],
        PINNED_IN,
        { GOGC: "400" },
      );
    console.error(`Building ${MODULE} into ${folder} (once; a few minutes).`);
    await build("clusterctl", "/cmd/clusterctl");
    const listing = ["list", "-m", "-f", "{{.Dir}}", MODULE];
    const module = execFileSync(go, listing, { cwd: PINNED_IN, encoding: "utf8" }).trim();
    for (const { name, source, file } of CAPI_MANAGERS) {
      await build(name, source);
      const config = join(module, source, "config/default");
      await runAloud(kustomize, ["build", config, "-o", join(folder, file)]);
    }
    copyFileSync(join(module, "metadata.yaml"), join(folder, "metadata.yaml"));
  });
  return folder;
}

function givenCapi(folder: string) {
  const needed = CAPI_MANAGERS.flatMap(({ name, file }) => [name, file]);
  const missing = ["clusterctl", "metadata.yaml", ...needed].filter(
    (file) => !existsSync(join(folder, file)),
  );
  if (missing.length > 0) throw new Error(`CAPI_DIR lacks ${missing.join(", ")}.`);
  return resolve(folder);
}

export async function findRigPrograms() {
  const tools = await condaPrograms(
    ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "kustomize=5.8.1", "openssl=3"],
    ["kube-controller-manager", "kubeadm", "kubelet", "kubectl", "kustomize", "openssl"],
  );
  const { CAPI_DIR } = process.env;
  const capi = CAPI_DIR ? givenCapi(CAPI_DIR) : await pinnedCapi(tools.kustomize);
  const others = {
    clusterctl: join(capi, "clusterctl"),
    cloudInit: await findCloudInit(),
    containerd: await findContainerd(),
  };
  return { ...(await findPrograms()), ...tools, capi, ...others };
}

export type RigPrograms = Awaited<ReturnType<typeof findRigPrograms>>;
