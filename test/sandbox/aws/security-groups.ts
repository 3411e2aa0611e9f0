import {
  edited,
  flatList,
  itemsOf,
  listOf,
  type Next,
  type Params,
  type Supplement,
} from "./wire.ts";

const HAS_PORTS = /^(tcp|udp|icmp|icmpv6|1|6|17|58)$/;

/** EC2 ignores, and does not report, the ports of other protocols. moto fails without them. */
export function portlessRules(): Supplement {
  const withPorts = (params: Params, next: Next) => {
    const permissions = listOf(params, "IpPermissions").map((permission) =>
      HAS_PORTS.test(permission.IpProtocol)
        ? permission
        : { ...permission, FromPort: "-1", ToPort: "-1" },
    );
    return next({ ...params, ...flatList("IpPermissions", permissions) });
  };
  return {
    service: "ec2",
    actions: {
      AuthorizeSecurityGroupIngress: withPorts,
      RevokeSecurityGroupIngress: withPorts,
      DescribeSecurityGroups: (_, next) =>
        edited(next(), ({ securityGroupInfo }) => {
          for (const permission of itemsOf(securityGroupInfo).flatMap((group) =>
            itemsOf(group.ipPermissions),
          )) {
            if (HAS_PORTS.test(permission.ipProtocol)) continue;
            delete permission.fromPort;
            delete permission.toPort;
          }
        }),
    },
  };
}
