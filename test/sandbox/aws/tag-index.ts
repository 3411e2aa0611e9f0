import { flatList, listOf, type Params, type Supplement, xml } from "./wire.ts";

/**
 * moto takes seconds to search a thousand instances by tag. This tells it which ones have ever had
 * the tag; it still applies every filter itself, so the answer is the same.
 */
export function tagIndex(): Supplement {
  const tagged = new Map<string, Set<string>>();
  const note = (ids: string[], tags: Params[]) => {
    for (const { Key, Value } of tags) {
      const pair = `tag:${Key}=${Value}`;
      tagged.set(pair, new Set([...(tagged.get(pair) ?? []), ...ids]));
    }
  };
  return {
    service: "ec2",
    actions: {
      async RunInstances(params, next) {
        const reply = await next();
        const ids = [...reply.body.matchAll(/<instanceId>(i-\w+)/g)].map(([, id]) => id!);
        for (const each of listOf(params, "TagSpecification")) note(ids, listOf(each, "Tag"));
        return reply;
      },
      async CreateTags(params, next) {
        const reply = await next();
        const ids = listOf(params, "ResourceId").filter((id) => id.startsWith("i-"));
        if (reply.status < 300) note(ids, listOf(params, "Tag"));
        return reply;
      },
      DescribeInstances(params, next) {
        const candidates = listOf(params, "Filter").flatMap((filter) => {
          const values: string[] = listOf(filter, "Value");
          if (!filter.Name.startsWith("tag:") || values.some((value) => /[*?\\]/.test(value)))
            return [];
          return [values.flatMap((value) => [...(tagged.get(`${filter.Name}=${value}`) ?? [])])];
        });
        const [fewest] = candidates.toSorted((a, b) => a.length - b.length);
        if (!fewest || params["InstanceId.1"] || params.NextToken) return next();
        if (fewest.length === 0) return xml({ DescribeInstancesResponse: { reservationSet: "" } });
        // With ids moto takes no page size, and ends a page at 100.
        const { MaxResults, ...query } = params;
        if (fewest.length > Math.min(100, MaxResults ?? Infinity)) return next();
        return next({ ...query, ...flatList("InstanceId", [...new Set(fewest)]) });
      },
    },
  };
}
