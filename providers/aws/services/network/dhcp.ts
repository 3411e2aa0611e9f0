import {
  annotationOf,
  type AnnotationPatch,
  jsonAnnotationOf,
  tolerating,
  unlessBrief,
} from "#provider-sdk";
import { DescribeDhcpOptionsCommand } from "@aws-sdk/client-ec2";
import { z } from "zod";
import { describeVpcs, inVpc } from "../../client/describe.ts";
import { NOT_ALLOWED } from "../../client/errors.ts";
import { type ClusterContext, PLACEMENT_MAX_AGE_MS } from "../../context.ts";
import type { Network } from "./inventory.ts";
import { VPC } from "./vpc.ts";

/** The domain that a VPC's DHCP options give its hosts, under which a Node may be named. */

const ANNOTATION = "keelson.dev/default-dhcp-options";

/** Notes that a VPC still has the options that it was made with, which spares its machines two reads. */
export function rememberDhcpOptions(
  { cluster }: ClusterContext,
  { vpc }: Network,
): AnnotationPatch {
  if (!vpc) return {};
  const creating = jsonAnnotationOf(
    cluster.object,
    "keelson.dev/creating",
    z.record(z.string(), z.unknown()),
  );
  const isNew = creating?.[VPC] !== undefined;
  const unchanged = isNew || annotationOf(cluster.object, ANNOTATION) === vpc.DhcpOptionsId;
  return { [ANNOTATION]: unchanged ? vpc.DhcpOptionsId : null };
}

export async function dhcpDomainsOf(
  { aws, cluster }: ClusterContext,
  vpcId: string | undefined,
): Promise<string[]> {
  if (!vpcId || annotationOf(cluster.object, ANNOTATION)) return [];
  const maxAgeMs = unlessBrief(cluster.poll, PLACEMENT_MAX_AGE_MS);
  return aws.lookUp(["DHCP domains", vpcId], maxAgeMs, async () => {
    const [vpc] = (await tolerating(NOT_ALLOWED, describeVpcs(aws.ec2, [inVpc(vpcId)]))) ?? [];
    // A VPC without any has the id "default".
    if (!vpc?.DhcpOptionsId?.startsWith("dopt-")) return [];
    const command = new DescribeDhcpOptionsCommand({ DhcpOptionsIds: [vpc.DhcpOptionsId] });
    const reply = await tolerating(NOT_ALLOWED, aws.ec2.send(command));
    const option = reply?.DhcpOptions?.[0]?.DhcpConfigurations?.find(
      ({ Key }) => Key === "domain-name",
    );
    return (option?.Values ?? []).flatMap(({ Value }) => Value?.match(/\S+/g) ?? []);
  });
}
