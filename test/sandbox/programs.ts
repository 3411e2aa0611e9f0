import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import lockfile from "proper-lockfile";

const PACKAGES = [
  "etcd=3.4.16",
  "kubernetes-server=1.34.3",
  "moto=5.1.22",
  "awscli=2",
  "python=3.12",
];
const NAMES = ["etcd", "kube-apiserver", "moto_server", "aws"] as const;

export type Programs = Record<(typeof NAMES)[number], string>;

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "keelson");
const PREFIX = join(CACHE, createHash("sha256").update(PACKAGES.join()).digest("hex").slice(0, 12));
const INSTALLED = join(PREFIX, "installed");

const PATH = (process.env.PATH ?? "").split(delimiter);

function locate(name: string, folders: (string | undefined)[]) {
  return folders
    .map((folder) => folder && join(folder, name))
    .find((path) => path && existsSync(path));
}

function locateAll(folders: string[]) {
  const found = NAMES.map((name) => [
    name,
    locate(name, [process.env.KUBEBUILDER_ASSETS, ...folders]),
  ]);
  return found.every(([, path]) => path) ? (Object.fromEntries(found) as Programs) : undefined;
}

async function install() {
  const conda = ["micromamba", "mamba", "conda"].map((name) => locate(name, PATH)).find(Boolean);
  const client = conda ?? process.env.MAMBA_EXE ?? process.env.CONDA_EXE;
  if (!client) {
    throw new Error(`Install micromamba, mamba or conda, or put ${NAMES.join(", ")} on PATH.`);
  }
  mkdirSync(CACHE, { recursive: true });
  const release = await lockfile.lock(CACHE, { retries: { forever: true, maxTimeout: 1000 } });
  try {
    if (existsSync(INSTALLED)) return;
    console.error(`Installing ${PACKAGES.join(" ")} into ${PREFIX} (once; about 1.2 GB).`);
    rmSync(PREFIX, { recursive: true, force: true });
    const args = [
      "create",
      "-y",
      "-p",
      PREFIX,
      "--override-channels",
      "-c",
      "conda-forge",
      ...PACKAGES,
    ];
    const [code] = await once(spawn(client, args, { stdio: ["ignore", 2, 2] }), "exit");
    if (code !== 0) throw new Error(`${client} could not install the sandbox's programs.`);
    writeFileSync(INSTALLED, "");
  } finally {
    await release();
  }
}

/** The pinned programs from the user's cache; installs them unless all four are on PATH. */
export async function findPrograms(): Promise<Programs> {
  const onPath = existsSync(INSTALLED) ? undefined : locateAll(PATH);
  if (onPath) return onPath;
  if (!existsSync(INSTALLED)) await install();
  const cached = locateAll([join(PREFIX, "bin")]);
  if (!cached) throw new Error(`${PREFIX} is incomplete: delete it and run again.`);
  return cached;
}
