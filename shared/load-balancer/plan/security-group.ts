import { differenceBy, partition } from 'es-toolkit';
import { covers, type Rule, ruleId, type SecurityGroup } from '../../model/aws.ts';
import { isIpv6, overlap, parseCidr } from '../../model/cidr.ts';
import type { DesiredState } from '../../model/desired.ts';
import type { Phases } from '../../model/plan.ts';
import { refTo, ruleSteps, type Step } from '../../model/steps.ts';
import { planTags } from './tags-and-attributes.ts';

/** Whether a rule that is no longer wanted still admits clients who are. A prefix list may hold any. */
export function admitsWanted(rule: Rule, wanted: Rule[]): boolean {
  const isShared = ({ source }: Rule): boolean =>
    !parseCidr(source) || !parseCidr(rule.source) || overlap(source, rule.source);
  return wanted.some((each) => covers(rule, each) && isShared(each));
}

/** AWS's default quota for each IP family. */
const RULES_PER_GROUP = 60;

/**
 * Rules that admit wanted clients go last, and only if their successors are sure to fit then. A prefix
 * list counts as many rules, so it may not.
 */
export function roomFor(missing: Rule[], unwanted: Rule[], have: Rule[]): Rule[][] {
  const [needed, spare] = partition(unwanted, (rule) => admitsWanted(rule, missing));
  const fits = [false, true].every((ipv6) => {
    const count = (rules: Rule[]): number => rules.filter(({ source }) => isIpv6(source) === ipv6).length;
    return count(have) + count(missing) - count(unwanted) <= Math.max(count(have), RULES_PER_GROUP);
  });
  const isFull = have.length + missing.length > RULES_PER_GROUP;
  const isSure = isFull && fits && missing.every(({ source }) => parseCidr(source));
  return [spare, isSure ? needed : []].filter((batch) => batch.length > 0);
}

export function planSecurityGroup(
  have: SecurityGroup | undefined,
  want: DesiredState['securityGroup'],
): Phases {
  if (!want) return { early: [], late: have ? [{ kind: 'delete', on: refTo('security-group', have) }] : [] };
  const on = refTo('security-group', have ?? want);
  if (!have) {
    const { description, tags } = want;
    const create: Step = { kind: 'create-security-group', on, description, tags };
    return { early: [create, ...ruleSteps('grant', on, want.ingress)], late: [] };
  }
  const missing = differenceBy(want.ingress, have.ingress, ruleId);
  // A source that is no longer wanted goes at once. A port that is no longer wanted stays open while
  // its listener does, since the step that replaces it may fail.
  const [oldPorts, oldSources] = partition(differenceBy(have.ingress, want.ingress, ruleId), (rule) =>
    want.ingress.some(({ source }) => source === rule.source),
  );
  return {
    early: [
      ...planTags(on, have.tags, want.tags),
      ...(have.egress.length > 0 ? [] : [{ kind: 'grant-egress', on } as const]),
      ...ruleSteps('grant', on, missing).map((step) => ({
        ...step,
        makeRoom: roomFor(missing, [...oldSources, ...oldPorts], have.ingress),
      })),
      ...ruleSteps('revoke', on, oldSources),
    ],
    late: ruleSteps('revoke', on, oldPorts),
  };
}
