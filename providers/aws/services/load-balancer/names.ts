import type { ClusterScope } from "#provider-sdk";
import { blake2b } from "@noble/hashes/blake2";
import { LRUCache } from "lru-cache";
import type { AWSClusterSpec } from "../../api/cluster.ts";
import { API_SERVER_PORT, loadBalancerTypeOf, RESERVED_PREFIX } from "../../api/load-balancer.ts";
import { inheritanceOf } from "../../ownership/capa-tags.ts";

const MAX_NAME_LENGTH = 32;

/** Every reconcile of a cluster's machines asks for the same ones, and BLAKE2b is slow here. */
const digests = new LRUCache<string, string>({ maxSize: 20_000, sizeCalculation: () => 1 });

function base36Digest(text: string, length: number): string {
  const key = `${length} ${text}`;
  if (!digests.has(key)) {
    const bytes = blake2b(Buffer.from(text), { dkLen: length });
    digests.set(key, Array.from(bytes, (byte) => (byte % 36).toString(36)).join(""));
  }
  return digests.get(key)!;
}

/** The name that CAPA would give it, unless ELB would refuse that. */
export function loadBalancerNameOf({ object, name }: ClusterScope<AWSClusterSpec>): string {
  const given = object.spec.controlPlaneLoadBalancer?.name;
  if (given) return given;
  const classic = loadBalancerTypeOf(object.spec.controlPlaneLoadBalancer) === "classic";
  const qualified = classic ? name : `${object.metadata.namespace}-${name}`;
  const plain = `${qualified.replaceAll(".", "-")}-apiserver`;
  const legal = plain.length <= MAX_NAME_LENGTH && (classic || !plain.startsWith(RESERVED_PREFIX));
  return legal ? plain : `${base36Digest(qualified, 28)}-k8s`;
}

/** CAPA's form. Its suffix is random; ours follows from the cluster, so it can be found again. */
export function targetGroupNameOf({ object, id }: ClusterScope): string {
  return inheritanceOf(object)?.targetGroup ?? `apiserver-target-${base36Digest(id, 5)}`;
}

/** For any other listener. CAPA knows its groups by these prefixes, which matters after a hand-back. */
export function otherGroupNameOf(
  { object, id }: ClusterScope,
  key: string,
  ofApi: boolean,
): string {
  const prefix = ofApi ? "apiserver-target-" : "additional-listener-";
  return inheritanceOf(object)?.targetGroups?.[key] ?? prefix + base36Digest(`${id} ${key}`, 12);
}

const LOAD_BALANCER_HOST =
  /\.elb\.([a-z0-9-]+\.)?(amazonaws\.(com|com\.cn|eu)|c2s\.ic\.gov|sc2s\.sgov\.gov|csp\.hci\.ic\.gov|cloud\.adc-e\.uk)$/;

/** Tells an endpoint that a load balancer gave us from a name that the user keeps in DNS. */
export function isLoadBalancerHost(host: string | undefined): boolean {
  return LOAD_BALANCER_HOST.test(host ?? "");
}

/** Where the load balancer takes API requests. Once its endpoint is out, that is what every node dials. */
export function portOf({ object, apiServerPort }: ClusterScope<AWSClusterSpec>): number {
  const { host, port } = object.spec.controlPlaneEndpoint ?? {};
  return (isLoadBalancerHost(host) && port) || (apiServerPort ?? API_SERVER_PORT);
}
