import { z } from "zod";
import { clusterStatus, columnsWith, templateOf } from "../../../src/capi/schema.ts";
import { defineKind } from "../../../src/kube/kind.ts";
import { fields, int32, withRules } from "../../../src/kube/schema.ts";
import { BYOH_API } from "./common.ts";

export const DEFAULT_PORT = 6443;

const endpoint = z
  .object({ host: z.string().max(512), port: int32.default(DEFAULT_PORT) })
  .describe("Where the API server is reached: a virtual IP, or a balancer of your own.");

const shape = {
  bundleLookupBaseRegistry: z.string().describe("Copied to an annotation of each claimed host."),
  controlPlaneEndpoint: endpoint,
};

const spec = fields({
  ...shape,
  controlPlaneEndpoint: withRules(endpoint, {
    rule: "oldSelf.host == '' || (self.host == oldSelf.host && oldSelf.port in [0, self.port])",
    message: "the endpoint is in every certificate and kubeconfig, and cannot be changed once set",
  }),
});

export type ByoClusterSpec = z.infer<typeof spec>;

export const byoCluster = defineKind<ByoClusterSpec>({
  ...BYOH_API,
  kind: "ByoCluster",
  plural: "byoclusters",
  shortNames: ["byoc"],
  description: "A cluster on hosts of your own.",
  columns: columnsWith({ name: "Endpoint", jsonPath: ".spec.controlPlaneEndpoint.host" }),
  spec: spec.default({}),
  status: fields(clusterStatus),
});

export const byoClusterTemplate = templateOf(byoCluster, fields(shape), { shortNames: ["byoct"] });
