import { randomBytes } from "node:crypto";

export function newToken() {
  return `${randomBytes(3).toString("hex")}.${randomBytes(8).toString("hex")}`;
}

/** Data in the shape that the kubeadm bootstrap provider writes. `extra` is one more command. */
export function joinData(token = newToken(), extra = "true") {
  return `## template: jinja
#cloud-config
write_files:
- path: /run/kubeadm/join.yaml
  content: |
    kind: JoinConfiguration
    discovery:
      bootstrapToken:
        token: ${token}
runcmd:
- ${extra}
- kubeadm join --config /run/kubeadm/join.yaml
`;
}
