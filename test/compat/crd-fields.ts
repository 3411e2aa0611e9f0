/** By path: the type, default and choices of each field, and which of its own fields it needs. */
export function fieldsOf(schema: any, path: string): [string, any][] {
  const { type, default: usual, enum: choices = schema.allOf?.[0].enum } = schema;
  // The API server fills defaults in before it validates, so a field that has one is never missing.
  const needs = (schema.required ?? []).filter(
    (name: string) => !("default" in schema.properties[name]),
  );
  const open = schema["x-kubernetes-preserve-unknown-fields"];
  const inner = schema.items ?? schema.additionalProperties;
  return [
    [path, { type, default: usual, choices: choices?.toSorted(), needs: needs.toSorted(), open }],
    ...(inner ? fieldsOf(inner, `${path}[]`) : []),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, child]) =>
      fieldsOf(child, `${path}.${name}`),
    ),
  ];
}

/** One line for each field. */
export const specFieldsOf = (crd: any) =>
  fieldsOf(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec, "spec")
    .map(
      ([path, { type, default: usual, choices, needs }]) =>
        `${path} ${type} default=${JSON.stringify(usual)} of=${choices} needs=${needs}`,
    )
    .toSorted();
