/**
 * The provider SDK: all of src that a provider's drivers may import. Start with the interfaces in
 * provider.ts. Kinds are defined with api.ts, and further controllers with controllers.ts.
 */

export { type Fingerprint, UserData } from "../bootstrap/user-data.ts";
export { ENDPOINT_PORTS } from "../capi/control-planes.ts";
export { domainsAsList } from "../capi/failure-domains.ts";
export { backoffMs } from "../kube/backoff.ts";
export { KubeClient } from "../kube/client.ts";
export { type Clock, msToNextTick, timestamp } from "../kube/clock.ts";
export { parseDuration } from "../kube/duration.ts";
export { outsideAnyFlow } from "../kube/flow.ts";
export { Informer } from "../kube/informer.ts";
export { LimitError, LIMITS } from "../kube/limits.ts";
export {
  isDeleting,
  keyOf,
  type KubeObject,
  namespaces,
  type ObjectName,
  type Secret,
  secrets,
} from "../kube/objects.ts";
export { proxyAgent } from "../kube/proxy.ts";
export { selects } from "../kube/selector.ts";
export { timeSlice } from "../kube/time-slice.ts";
export { hasStatus } from "../kube/transport.ts";
export { annotationOf, type AnnotationPatch, jsonAnnotationOf } from "../runtime/annotations.ts";
export { maxAgeFor, type Poll, unlessBrief } from "../runtime/poll.ts";
export { ReadCache, SharedRead } from "../runtime/read-cache.ts";
export type { Reason } from "../runtime/reasons.ts";
export type { ObjectPatch } from "../runtime/reconcile-context.ts";
export { messageOf, redact } from "../runtime/redact.ts";
export {
  attempt,
  failed,
  ReconcileError,
  refuse,
  type Result,
  resultOfError,
  settled,
  someOf,
  stalled,
  type Unsettled,
  waiting,
} from "../runtime/result.ts";
export type { Runtime } from "../runtime/runtime.ts";
export type { AuditArea, Auditor, AuditedResource } from "./audit.ts";
export { batched } from "./batch.ts";
export { contains, divide, formatCidr, overlaps, parseCidr } from "./cidr.ts";
export { type CloudCall, CloudCaller } from "./cloud-caller.ts";
export { digestOf } from "./digest.ts";
export { CloudError, hasCode, tolerating } from "./errors.ts";
export { keysToRemember, LastApplied } from "./last-applied.ts";
export {
  isDefaultRoute,
  judgeRouting,
  outboundAccessOf,
  ROUTING_MAX_AGE_MS,
} from "./outbound-access.ts";
export { belongsTo, namesAnotherOwner, ownerKeyOf } from "./ownership.ts";
export { VISIBILITY_MS } from "./pending-creates.ts";
export {
  type BootstrapFault,
  type Capacity,
  type Cloud,
  type ClusterInstance,
  type ClusterScope,
  type CredentialRef,
  type CredentialUse,
  type DesiredMachine,
  type DesiredPool,
  type Drivers,
  type Endpoint,
  type Instance,
  INSTANCE,
  type MachineScope,
  type Member,
  type MissingPermission,
  type Observation,
  type ObservedCluster,
  type ObservedPool,
  type OwnerTags,
  type PoolInstance,
  type PoolObservation,
  type PoolPolicy,
  type PoolScope,
  type Provider,
  type ReclaimReading,
  type RefreshRequest,
  ROLLOUT,
  type Settings,
  type Subject,
  type TaggedResource,
} from "./provider.ts";
export { type Limit, RateLimiter } from "./rate-limiter.ts";
export { lastChangeSchema } from "./rollout-hash.ts";
export { quoted } from "./shell.ts";
export {
  type Applied,
  type ApplyContext,
  type BlockedStep,
  type Change,
  type Ids,
  intentOf,
  isChange,
  orBlocked,
  RECHECK_MS,
  type Step,
} from "./steps.ts";
export {
  changesBetween,
  changesOfReplacing,
  changesTo,
  type ValueChange,
} from "./value-changes.ts";
export { JointListing } from "./joint-listing.ts";
