import { enforcing } from "./iam.ts";

const EC2_DESCRIBED = `AccountAttributes Addresses AvailabilityZones CarrierGateways DhcpOptions
  EgressOnlyInternetGateways Images InstanceTypes Instances InternetGateways IpamPools KeyPairs
  LaunchTemplateVersions LaunchTemplates NatGateways NetworkInterfaceAttribute NetworkInterfaces
  RouteTables SecurityGroups Subnets Tags Volumes VpcAttribute VpcEndpoints Vpcs`;
const EC2_MADE = `CarrierGateway EgressOnlyInternetGateway InternetGateway LaunchTemplate NatGateway
  RouteTable SecurityGroup Subnet Tags Vpc`;
const EC2_OTHERS = `AllocateAddress AssociateRouteTable AttachInternetGateway
  AuthorizeSecurityGroupIngress CreateLaunchTemplateVersion CreateRoute CreateVpcEndpoint
  DeleteLaunchTemplateVersions DeleteVpcEndpoints DetachInternetGateway DisassociateAddress
  DisassociateRouteTable ModifyInstanceAttribute ModifyInstanceMetadataOptions
  ModifyNetworkInterfaceAttribute ModifySubnetAttribute ModifyVpcAttribute ReleaseAddress
  ReplaceRoute RevokeSecurityGroupEgress RevokeSecurityGroupIngress RunInstances TerminateInstances`;
const BALANCING = `AddTags ApplySecurityGroupsToLoadBalancer ConfigureHealthCheck CreateListener
  CreateLoadBalancer CreateTargetGroup DeleteListener DeleteLoadBalancer DeleteTargetGroup
  DeregisterInstancesFromLoadBalancer DeregisterTargets DescribeListeners
  DescribeLoadBalancerAttributes DescribeLoadBalancers DescribeTags DescribeTargetGroups
  DescribeTargetHealth ModifyLoadBalancerAttributes ModifyTargetGroupAttributes
  RegisterInstancesWithLoadBalancer RegisterTargets RemoveTags SetSecurityGroups SetSubnets`;
const SCALING = `CancelInstanceRefresh CreateAutoScalingGroup CreateOrUpdateTags
  DeleteAutoScalingGroup DeleteLifecycleHook DeleteTags DescribeAutoScalingGroups
  DescribeInstanceRefreshes DescribeLifecycleHooks PutLifecycleHook StartInstanceRefresh
  UpdateAutoScalingGroup`;

const allow = (prefix: string, names: string, Resource = "*") => ({
  Effect: "Allow",
  Action: names.split(/\s+/).map((name) => prefix + name),
  Resource,
});

/**
 * What `clusterawsadm` 2.13 grants CAPA's manager by default, less some actions for features that
 * Keelson does not have.
 */
export const CAPA_POLICY = enforcing([
  allow("ec2:Describe", EC2_DESCRIBED),
  allow("ec2:Create", EC2_MADE),
  allow("ec2:Delete", EC2_MADE),
  allow("ec2:", EC2_OTHERS),
  allow("elasticloadbalancing:", BALANCING),
  allow("autoscaling:", SCALING),
  allow("iam:", "PassRole"),
  allow(
    "secretsmanager:",
    "CreateSecret DeleteSecret TagResource",
    "arn:*:secretsmanager:*:*:secret:aws.cluster.x-k8s.io/*",
  ),
]);
