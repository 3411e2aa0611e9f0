import { controlPlaneTraitsOf } from "../../capi/control-planes.ts";
import type { Infra } from "../../capi/core.ts";
import { finalizerOf } from "../../capi/finalizers.ts";
import { isDeleting } from "../../kube/objects.ts";
import type { Drivers } from "../../provider-sdk/provider.ts";
import { annotationOf } from "../../runtime/annotations.ts";
import { ReconcileError, refuse, waiting } from "../../runtime/result.ts";
import {
  asksForRecovery,
  checkExternalId,
  checkReference,
  claimedIds,
  confirmedId,
  confirmId,
  decideId,
} from "./ownership.ts";
import { type Scope, subjectOf } from "./scope.ts";

/** For machines and pools. Each reconcile of their cluster renews the read. */
const TAGS_MAX_AGE_MS = 5 * 60_000;
const LISTING_MAX_AGE_MS = 4000;

/** The drivers for an object's cluster. `knownId` is one that `resolveClusterId` gave, or a new one. */
export async function connect(
  scope: Scope,
  knownId?: string,
  infraCluster = scope.infraCluster,
): Promise<Drivers> {
  const id = knownId ?? (await resolveClusterId(scope));
  if (infraCluster && id) return open(scope, infraCluster, id);

  const { kind } = scope.deps.provider.cluster;
  const missing = `Keelson manages no ${kind} for Cluster ${scope.clusterName ?? "(unknown)"}`;
  if (!isDeleting(scope.ctx.object))
    throw new ReconcileError(waiting("WaitingForCluster", missing));
  const fix = `restore it, or remove finalizer ${finalizerOf(scope.kind)} to leave the cloud as it is`;
  return refuse("DeletionBlocked", `${missing}, so it cannot tell what to delete: ${fix}`);
}

/**
 * The id that the cloud confirms for the cluster, or undefined if it has none yet. It throws for a
 * copy, and for a cluster whose name is taken. Each manager asks the cloud once.
 */
export async function resolveClusterId(scope: Scope): Promise<string | undefined> {
  const { deps, infraCluster: object, clusterKey: owner, externalId } = scope;
  if (!object || scope.clusterName === undefined) return undefined;
  const claim = { object, owner };
  checkReference(deps.listers, claim);
  const claimed = claimedIds(claim);
  const ids = claimed.length === 0 && externalId ? [externalId] : claimed;
  const [id] = ids;
  if (id !== undefined && !/^[a-z0-9-]{16,63}$/.test(id)) {
    const { kind } = deps.provider.cluster;
    refuse(
      "InvalidSpec",
      `annotation keelson.dev/cluster-id on the ${kind} is not an id that Keelson made`,
    );
  }
  const isCluster = scope.kind === deps.provider.cluster;
  const uncontested = ids.length === 1 && !asksForRecovery(object);
  if (uncontested && id === confirmedId(deps, claim)) return id;
  if (id === undefined && !isCluster) return undefined;

  const drivers = await open(scope, object, id ?? "");
  if (!drivers.findResources) return id;
  // The machines need this listing anyway, so a restart costs no further call.
  const instances = uncontested ? await drivers.instances?.(LISTING_MAX_AGE_MS) : undefined;
  if (instances?.some((each) => each.owner === owner)) {
    confirmId(deps, claim, id!);
    return id;
  }
  const topic = JSON.stringify([owner, object.metadata.uid, object.metadata.generation, ids]);
  const found = await deps.taggedResources
    .of(topic, () => drivers.findResources!(ids))
    .get(isCluster ? 0 : TAGS_MAX_AGE_MS);
  if (!externalId) return decideId(deps, claim, found);
  checkExternalId(deps, claim, id!, found);
  return id;
}

async function open(
  { deps, cluster, clusterName, ctx }: Scope,
  infraCluster: Infra,
  id: string,
): Promise<Drivers> {
  const { provider, cloud } = deps;
  const external = annotationOf(infraCluster, "cluster.x-k8s.io/managed-by") !== undefined;
  if (external && !provider.supports?.externalClusters) {
    const { kind } = provider.cluster;
    refuse(
      "UnsupportedField",
      `annotation cluster.x-k8s.io/managed-by on the ${kind} is not implemented`,
    );
  }
  const apiServerPort = cluster?.spec?.clusterNetwork?.apiServerPort;
  const object = subjectOf(provider.cluster, infraCluster);
  const controlPlane = controlPlaneTraitsOf(cluster);
  const drivers = await cloud.connect({
    object,
    id,
    name: clusterName!,
    apiServerPort,
    controlPlane,
    external,
    poll: ctx.poll,
  });
  ctx.account = drivers.rateLimiter.account;
  return drivers;
}
