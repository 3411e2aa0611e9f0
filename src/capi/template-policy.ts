import type { Kind } from "../kube/kind.ts";

const DRY_RUN = "topology.cluster.x-k8s.io/dry-run";

/**
 * Makes templates immutable, as Cluster API expects. A rule in the CRD would not do: it cannot see
 * that a request is the dry run by which a ClusterClass finds out whether a template has changed.
 */
export function templatePolicy(name: string, kinds: readonly Kind[]): object[] {
  const resourceRules = kinds
    .filter(({ kind }) => kind.endsWith("Template"))
    .map(({ group, plural }) => ({
      apiGroups: [group],
      apiVersions: ["*"],
      operations: ["UPDATE"],
      resources: [plural],
    }));
  const annotated = `has(object.metadata.annotations) && '${DRY_RUN}' in object.metadata.annotations`;
  const header = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name } };
  const validation = {
    expression: `object.spec.template.spec == oldObject.spec.template.spec || (request.dryRun && ${annotated})`,
    message: "spec.template.spec cannot be changed: create a new template and refer to that",
  };
  return [
    {
      ...header,
      kind: "ValidatingAdmissionPolicy",
      spec: {
        failurePolicy: "Fail",
        matchConstraints: { resourceRules },
        validations: [validation],
      },
    },
    {
      ...header,
      kind: "ValidatingAdmissionPolicyBinding",
      spec: { policyName: name, validationActions: ["Deny"] },
    },
  ];
}
