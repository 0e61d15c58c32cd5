import { applyWhole } from '../aws/apply.ts';
import { DENIED } from '../aws/errors.ts';
import { setRuleDescriptions } from '../aws/rule-descriptions.ts';
import { asFailure, Failure, hasCode } from '../core/failure.ts';
import { createLog } from '../core/log.ts';
import { DELETION_PROTECTION } from '../model/aws.ts';
import { directRulesIn } from '../model/owner-tags.ts';
import { refTo, type Step } from '../model/steps.ts';
import type { LiveHandover } from './handover.ts';
import { readPeersRules } from './node-rules.ts';
import { isProtected } from './protection.ts';
import { partsOf } from './tags.ts';

const SILENT = createLog(() => undefined);

type Probe = [action: string, send: () => Promise<Failure | undefined>];

/** ELB has no dry run, so each kind of write is tried with the values that are there already. */
async function probesOf(handover: LiveHandover): Promise<Probe[]> {
  const { inventory, snapshot, service, record } = handover;
  const nlb = await handover.nlb();
  const probe = (action: string, step: Step): Probe => [
    action,
    () => applyWhole(inventory.aws, step, SILENT),
  ];

  const kinds = new Map(partsOf(nlb).map((part) => [part.on.kind, part]));
  const tagging = [...kinds.values()].flatMap(({ on, tags }) => {
    const own = Object.entries(tags).filter(([key]) => !key.startsWith('aws:'));
    const same = Object.fromEntries(own.slice(0, 1));
    const [add, remove] =
      on.kind === 'security-group'
        ? ['ec2:CreateTags', 'ec2:DeleteTags']
        : ['elasticloadbalancing:AddTags', 'elasticloadbalancing:RemoveTags'];
    return [
      ...(own.length > 0 ? [probe(add, { kind: 'tag', on, from: same, to: same })] : []),
      probe(remove, { kind: 'untag', on, keys: ['berth/permission-check'] }),
    ];
  });

  const protection = { [DELETION_PROTECTION]: String(await isProtected(handover)) };
  const on = refTo('load-balancer', nlb.loadBalancer);
  const checks = nlb.paths.slice(0, 1).map(({ targetGroup }) => {
    const { healthCheck: from } = targetGroup;
    const step: Step = { kind: 'set-health-check', on: refTo('target-group', targetGroup), from, to: from };
    return probe('elasticloadbalancing:ModifyTargetGroup', step);
  });

  const groups = await inventory.securityGroups();
  const rules =
    record.verb === 'adopt'
      ? await readPeersRules(snapshot, service, nlb, record.origin.controller)
      : directRulesIn(groups, snapshot.cluster);
  const [[id, present] = []] =
    rules.size > 0
      ? rules
      : nlb.securityGroups
          .map((each) => [each.id, each.ingress] as const)
          .filter(([, all]) => all.length > 0);
  const rule = present?.slice(0, 1);
  const onRules: Probe[] =
    id && rule
      ? [
          probe('ec2:AuthorizeSecurityGroupIngress', {
            kind: 'grant',
            on: refTo('security-group', { name: id, id }),
            rules: rule,
          }),
          [
            'ec2:UpdateSecurityGroupRuleDescriptionsIngress',
            () => setRuleDescriptions(inventory.aws, id, rule).then(() => undefined, asFailure),
          ],
        ]
      : [];
  return [
    ...tagging,
    probe('elasticloadbalancing:ModifyLoadBalancerAttributes', {
      kind: 'set-attributes',
      on,
      from: protection,
      to: protection,
    }),
    ...checks,
    ...onRules,
  ];
}

/** Resolves to why the handover cannot begin, if AWS denies the operator a write. */
export async function checkAwsRights(handover: LiveHandover): Promise<Failure | undefined> {
  const denied = new Set<string>();
  for (const [action, send] of await probesOf(handover)) {
    if (hasCode(await send(), ...DENIED)) denied.add(action);
  }
  if (denied.size === 0) return undefined;
  const remedy = `Use credentials that have what "berth iam ${handover.record.verb}" prints.`;
  return new Failure('blocked', `AWS denies you ${[...denied].join(', ')}. ${remedy}`);
}
