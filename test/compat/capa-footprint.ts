import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { AwsAccount } from "../sandbox/aws/account.ts";
import { OBSERVER } from "../sandbox/aws/gateway.ts";
import { IMAGES } from "../sandbox/aws/moto.ts";
import { type Call, usesJson } from "../sandbox/aws/wire.ts";
import { UPSTREAM } from "./upstream.ts";

/** A recording of CAPA building a cluster: its writes, what AWS then held, and its objects. */
const FOOTPRINT = process.env.CAPA_FOOTPRINT ?? join(UPSTREAM, "../samples/capa-footprint");

export const POOL_NAME = "demo-mp-0";

export function footprint(file: string): any {
  return JSON.parse(readFileSync(join(FOOTPRINT, `${file}.json`), "utf8"));
}

/** Without what the API server that stored it added. */
export function portable({ metadata, ...rest }: any, namespace: string) {
  const { name, labels, annotations, finalizers } = metadata;
  return { ...rest, metadata: { name, namespace, labels, annotations, finalizers } };
}

const described = (what: string): any[] => Object.values<any>(footprint(`aws/${what}`))[0];
const nameIn = (params: any) =>
  params[
    Object.keys(params)
      .find((key) => params[key] === "Name")!
      .replace(/Key$/, "Value")
  ];
const named = (list: any[], params: any) =>
  list.find(({ Tags }) =>
    Tags?.some(({ Key, Value }: any) => Key === "Name" && Value === nameIn(params)),
  );

/** The ids that a recorded write got, by the element of the reply that holds each. */
function recordedIds({ action, params }: Call, nth: number): Record<string, string> {
  const ec2 = (what: string) => named(described(`ec2-describe-${what}`), params);
  switch (action) {
    case "CreateVpc":
      return { vpcId: ec2("vpcs").VpcId };
    case "CreateSubnet":
      return { subnetId: ec2("subnets").SubnetId };
    case "CreateInternetGateway":
      return { internetGatewayId: ec2("internet-gateways").InternetGatewayId };
    case "CreateRouteTable":
      return { routeTableId: ec2("route-tables").RouteTableId };
    case "CreateSecurityGroup":
      return { groupId: ec2("security-groups").GroupId };
    case "CreateLaunchTemplate":
      return { launchTemplateId: described("ec2-describe-launch-templates")[0].LaunchTemplateId };
    case "AllocateAddress": {
      const { AllocationId, PublicIp } = described("ec2-describe-addresses")[nth];
      return { allocationId: AllocationId, publicIp: PublicIp };
    }
    case "CreateNatGateway": {
      const gateways = described("ec2-describe-nat-gateways");
      return {
        natGatewayId: gateways.find(({ SubnetId }) => SubnetId === params.SubnetId).NatGatewayId,
      };
    }
    case "CreateLoadBalancer": {
      const [{ LoadBalancerArn, DNSName }] = described("elbv2-describe-load-balancers");
      return { LoadBalancerArn, DNSName };
    }
    case "CreateTargetGroup":
      return { TargetGroupArn: described("elbv2-describe-target-groups")[0].TargetGroupArn };
    case "RunInstances": {
      const all = described("ec2-describe-instances").flatMap(({ Instances }) => Instances);
      const { InstanceId, NetworkInterfaces, BlockDeviceMappings } = named(all, params);
      return {
        instanceId: InstanceId,
        networkInterfaceId: NetworkInterfaces[0].NetworkInterfaceId,
        volumeId: BlockDeviceMappings[0].Ebs.VolumeId,
      };
    }
    default:
      return {};
  }
}

async function send(url: string, { service, action, params }: Call) {
  const signedAs = service === "elbv2" ? "elasticloadbalancing" : service;
  const json = usesJson(service);
  const reply = await fetch(url, {
    method: "POST",
    headers: {
      authorization: `AWS4-HMAC-SHA256 Credential=${OBSERVER}/20260101/us-east-1/${signedAs}/aws4_request`,
      ...(json && { "x-amz-target": `${service}.${action}` }),
    },
    body: json ? JSON.stringify(params) : new URLSearchParams(params),
  });
  const body = await reply.text();
  if (!reply.ok) throw new Error(`cannot replay ${action}: ${body}`);
  return body;
}

/** Sends CAPA's writes again. Resolves to a function that puts the new ids into a recorded object. */
export async function replayFootprint(aws: AwsAccount, namespace: string) {
  const renamed = new Map([
    ["ami-0123456789abcdef0", IMAGES.current.ami_id],
    ["v1.34.0", "v1.34.3"],
    ["default/", `${namespace}/`],
    ['"default-demo-apiserver"', `"${namespace}-demo-apiserver"`],
  ]);
  const translate = (object: object) => {
    // The recording has a note of its size in place of each piece of bootstrap data.
    let text = JSON.stringify(object).replace(
      /"<(removed|\d+ bytes)>"/g,
      `"${btoa("#cloud-config")}"`,
    );
    for (const [recorded, actual] of renamed) text = text.replaceAll(recorded, actual);
    return JSON.parse(text);
  };
  const sent: string[] = [];
  for (const call of footprint("mutating-requests")) {
    const reply = await send(aws.gateway.url, translate(call));
    const nth = sent.filter((action) => action === call.action).length;
    for (const [element, id] of Object.entries(recordedIds(call, nth)))
      renamed.set(id, new RegExp(`<${element}>([^<]+)<`).exec(reply)![1]!);
    sent.push(call.action);
  }
  const [{ AutoScalingGroupARN }] = described("autoscaling-describe-auto-scaling-groups");
  renamed.set(AutoScalingGroupARN, (await aws.group(POOL_NAME))!.AutoScalingGroupARN!);
  return translate;
}
