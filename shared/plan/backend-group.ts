import { uniqBy } from 'es-toolkit';
import type { PortRange, SecurityGroup } from '../model/aws.ts';
import { describePorts } from '../model/describe.ts';
import { NODE_RULE_DESCRIPTION } from '../model/names.ts';
import { refTo, ruleSteps, type Step } from '../model/steps.ts';

/** The ranges that a group does not yet admit the backend group on, by anybody's rule. */
function missingRanges(
  group: SecurityGroup | undefined,
  ranges: PortRange[],
  backendGroupId: string | undefined,
): PortRange[] {
  const covers = (rule: PortRange, range: PortRange): boolean =>
    rule.protocol === '-1' ||
    (rule.protocol === range.protocol && rule.from <= range.from && rule.to >= range.to);
  const present = group?.ingress.filter(({ source }) => source === backendGroupId) ?? [];
  return uniqBy(ranges, describePorts).filter((range) => !present.some((rule) => covers(rule, range)));
}

/** `required` holds, by node security group, the ports on which it must admit the backend group. */
export function planNodeRules(
  required: Map<string, PortRange[]>,
  all: SecurityGroup[],
  source: string,
): Step[] {
  return [...required].flatMap(([id, ranges]) => {
    const group = all.find((each) => each.id === id);
    const rules = missingRanges(group, ranges, source).map((range) => ({
      ...range,
      source,
      description: NODE_RULE_DESCRIPTION,
    }));
    return ruleSteps('grant', refTo('security-group', group ?? { name: id, id }), rules);
  });
}
