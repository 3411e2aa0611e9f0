export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** An empty selector matches everything; an operator that does not exist matches nothing. */
export function selects(selector: LabelSelector, labels: Record<string, string> = {}): boolean {
  const present = new Map(Object.entries(labels));
  const exact = Object.entries(selector.matchLabels ?? {});
  return (
    exact.every(([key, value]) => present.get(key) === value) &&
    (selector.matchExpressions ?? []).every(({ key, operator, values = [] }) => {
      const listed = values.some((value) => value === present.get(key));
      if (operator === "In") return listed;
      if (operator === "NotIn") return !listed;
      if (operator === "Exists") return present.has(key);
      return operator === "DoesNotExist" && !present.has(key);
    })
  );
}
