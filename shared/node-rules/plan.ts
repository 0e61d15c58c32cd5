import { partition, uniqBy } from 'es-toolkit';
import { covers, type Rule, ruleId, type SecurityGroup } from '../model/aws.ts';
import { admitsWanted, BACKEND_GROUP, groupWithId, type NodeRules, roomFor } from '../model/rules.ts';
import { type Ref, refTo, ruleSteps, type Step } from '../model/steps.ts';

function refToGroup(all: SecurityGroup[], id: string): Ref {
  return refTo('security-group', groupWithId(all, id) ?? { name: id, id });
}

/** Grants the required rules that nobody's rule covers yet. */
export function planNodeRules(required: NodeRules, all: SecurityGroup[], backendGroupId: string): Step[] {
  return [...required].flatMap(([id, needed]) => {
    const present = groupWithId(all, id)?.ingress ?? [];
    const rules = uniqBy(needed, ruleId)
      .map((rule) => (rule.source === BACKEND_GROUP ? { ...rule, source: backendGroupId } : rule))
      .filter((rule) => !present.some((each) => each.source === rule.source && covers(each, rule)));
    return ruleSteps('grant', refToGroup(all, id), rules);
  });
}

/**
 * The rules that admit the backend group come first. Each owner's direct rules then have a step of their own, so
 * that an owner with too many holds up no other. Spare rules go last, unless new rules need their room.
 */
export function planAllNodeRules(
  ofOwners: NodeRules[],
  spare: NodeRules,
  all: SecurityGroup[],
  backendGroupId: string,
): Step[] {
  const shared: NodeRules = new Map();
  const planned = new Set<string>();
  const direct = ofOwners.map((required): NodeRules => {
    const own: NodeRules = new Map();
    for (const [id, rules] of required) {
      const fresh = rules.filter((rule) => !planned.has(`${id} ${ruleId(rule)}`));
      for (const rule of fresh) planned.add(`${id} ${ruleId(rule)}`);
      const [ofGroup, others] = partition(fresh, ({ source }) => source === BACKEND_GROUP);
      if (ofGroup.length > 0) shared.set(id, [...(shared.get(id) ?? []), ...ofGroup]);
      if (others.length > 0) own.set(id, others);
    }
    return own;
  });
  const grants = [shared, ...direct].flatMap((each) => planNodeRules(each, all, backendGroupId));
  const missingIn = (id: string): Rule[] =>
    grants.flatMap((step) => (step.kind === 'grant' && step.on.id === id ? step.rules : []));

  const withRoom = (step: Step): Step => {
    const { id = '' } = step.on;
    const [unwanted, have] = [spare.get(id), groupWithId(all, id)?.ingress ?? []];
    return unwanted && step.kind === 'grant'
      ? { ...step, makeRoom: roomFor(missingIn(id), unwanted, have) }
      : step;
  };
  const revokes = [...spare].flatMap(([id, rules]) =>
    partition(rules, (rule) => !admitsWanted(rule, missingIn(id))).flatMap((some) =>
      ruleSteps('revoke', refToGroup(all, id), some),
    ),
  );
  return [...grants.map(withRoom), ...revokes];
}

/** Safety rule 5: an old rule stays if berth could not add its replacement. Nothing else holds a step up. */
export function survivesFailure(step: Step, { step: failed }: { step: Step }): boolean {
  if (step.kind !== 'revoke' || failed.kind !== 'grant' || step.on.id !== failed.on.id) return true;
  return !step.rules.some((rule) => admitsWanted(rule, failed.rules));
}
