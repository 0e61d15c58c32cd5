import { uniqBy } from 'es-toolkit';
import { covers, type SecurityGroup } from '../model/aws.ts';
import { describePorts } from '../model/describe.ts';
import type { NodeRules } from '../model/desired.ts';
import { NODE_RULE_DESCRIPTION } from '../model/names.ts';
import { refTo, ruleSteps, type Step } from '../model/steps.ts';

/** Admits `source`, the backend group, on the required ports that nobody's rule admits it on yet. */
export function planNodeRules(required: NodeRules, all: SecurityGroup[], source: string): Step[] {
  return [...required].flatMap(([id, ranges]) => {
    const securityGroup = all.find((each) => each.id === id);
    const present = securityGroup?.ingress.filter((rule) => rule.source === source) ?? [];
    const rules = uniqBy(ranges, describePorts)
      .filter((range) => !present.some((rule) => covers(rule, range)))
      .map((range) => ({ ...range, source, description: NODE_RULE_DESCRIPTION }));
    return ruleSteps('grant', refTo('security-group', securityGroup ?? { name: id, id }), rules);
  });
}
