import { KubeConfig } from "@kubernetes/client-node/dist/config.js";

export type { KubeConfig };

/** Loads the named file, or else `KUBECONFIG`, `~/.kube/config` or the pod's service account. */
export function loadKubeconfig(path?: string, context?: string): KubeConfig {
  const config = new KubeConfig();
  try {
    if (path === undefined) config.loadFromDefault();
    else config.loadFromFile(path);
  } catch (error) {
    // After its first line a YAML error quotes the file, credentials included.
    const [firstLine] = (error as Error).message.split("\n");
    const cause = error instanceof TypeError ? "it is empty, or not a kubeconfig" : firstLine;
    // oxlint-disable-next-line preserve-caught-error
    throw new Error(`cannot load kubeconfig ${path ?? "from the environment"}: ${cause}`);
  }
  if (context !== undefined) {
    if (!config.getContextObject(context)) {
      throw new Error(`kubeconfig ${path ?? "from the environment"} has no context ${context}`);
    }
    config.setCurrentContext(context);
  }
  if (config.getCurrentCluster() === null) {
    throw new Error(`kubeconfig ${path ?? "from the environment"} has no current context`);
  }
  return config;
}
