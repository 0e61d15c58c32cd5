import { MINUTE } from '../../core/clock.ts';
import { Failure } from '../../core/failure.ts';
import { releaseService } from '../../kube/writes.ts';
import { CONTROLLER_NAMES, isAdopted } from '../../model/origin.ts';
import { findBackendGroup } from '../../model/owner-tags.ts';
import { isClaimed, wantsLoadBalancer, READINESS_GATE } from '../../model/service.ts';
import { refTo, ruleSteps } from '../../model/steps.ts';
import { TAG } from '../../model/tags.ts';
import { hasOwnNodeRules } from '../../sources/service/returned.ts';
import { CONTROLLER_FINALIZER, CONTROLLER_RULE_DESCRIPTION } from '../../peers/load-balancer-controller.ts';
import { combinedError, parseService } from '../../sources/service/parse.ts';
import { annotate, TARGET_TYPE, TYPE, unclaimed, usersValues } from './annotations.ts';
import { bindingsOf, controllerRunsSince, deleteBindings } from './bindings.ts';
import { changeClass, hasClass } from './class-change.ts';
import type { Proposal, Turn } from './drive.ts';
import { openGates } from './gates.ts';
import { statedForController } from './hand-back-proposal.ts';
import type { LiveHandover, Operator } from './handover.ts';
import { restoreChecks } from './health-checks.ts';
import { planRemovalOfExtraListeners } from './listeners.ts';
import { backendBehind, bridgingGroup } from './nlb.ts';
import { grantOnTargets, rangesOf, readOwnRules, redescribe } from './node-rules.ts';
import {
  begin,
  BERTHS_ANSWER,
  checkAwsRights,
  checkKubernetesRights,
  hasWaited,
  type Run,
} from './opening.ts';
import { restoreProtection } from './protection.ts';
import { prepareForProvider } from './provider.ts';
import { planRemovalOfBerthsTags, planTagsForPeer } from './tags.ts';

/** Gives an adopted NLB back, from any stage of its adoption or after it. The target groups that serve go with it. */

/** Longer than this, berth is not running. That may be the very reason for the hand-back, so it goes on. */
const ANSWER_WITHIN_SECONDS = 15;
const TAKEN_WITHIN_SECONDS = 20;
/** AWS Load Balancer Controller remembers tags for 20 minutes, and would make a second NLB. */
const TAG_CACHE_MS = 20.5 * MINUTE;
const CONTROLLER = CONTROLLER_NAMES['load-balancer-controller'];

async function giveTags(handover: LiveHandover): Promise<boolean> {
  const { service, snapshot, record } = handover;
  const owners = { service, cluster: snapshot.cluster, origin: record.origin };
  return handover.perform(planTagsForPeer(await handover.nlb(), owners));
}

/** berth goes on serving while the NLB has both controllers' tags. */
async function outwaitTagCache(handover: LiveHandover): Promise<Turn> {
  const { ctx, kube } = handover;
  if ((await giveTags(handover)) || !handover.record.changedAt) {
    await handover.save({ changedAt: ctx.clock.now() });
  }
  const [since, { changedAt = 0 }] = [await controllerRunsSince(kube), handover.record];
  if (typeof since === 'number' && since < changedAt && ctx.clock.now() - changedAt < TAG_CACHE_MS) {
    return {
      waitFor: `${CONTROLLER} to forget the NLB's old tags, which takes 20 minutes. Restart or stop it to skip this`,
    };
  }
  await handover.save({}, 'Requested');
  return 'again';
}

/** The controller swaps the NLB's backend group before it admits its own. A rule for a group that stays spans the gap. */
async function admitFrontGroup(handover: LiveHandover): Promise<void> {
  const { snapshot, service } = handover;
  const nlb = await handover.nlb();
  const source = bridgingGroup(nlb, snapshot.cluster);
  if (!source) return;
  const admissions = nlb.paths.map(async (path) => ({
    ...backendBehind(path),
    rules: (await rangesOf(snapshot, service, path)).map((range) => ({ ...range, source })),
  }));
  await grantOnTargets(handover, await Promise.all(admissions));
}

/** Resolves to whether it changed anything. */
async function giveResources(handover: LiveHandover): Promise<boolean> {
  const nlb = await handover.nlb();
  const isBerths = (each: { tags: Record<string, string> }): boolean =>
    TAG.service in each.tags || isAdopted(each);
  const trimmed = await handover.perform(planRemovalOfExtraListeners(nlb, handover.service, isBerths));
  if (!handover.fromProvider) await admitFrontGroup(handover);
  const tagged = await giveTags(handover);
  return (await handover.perform(planRemovalOfBerthsTags(nlb))) || tagged || trimmed;
}

async function returnToProvider(handover: LiveHandover): Promise<Turn> {
  if (!hasClass(handover, undefined)) {
    await changeClass(handover, { arriving: unclaimed(handover) });
    return 'again';
  }
  await handover.publish();
  if (handover.annotation(TYPE) !== 'nlb') {
    const parsed = parseService(handover.service, handover.snapshot.settings);
    if (!parsed.config) throw new Failure('blocked', combinedError(parsed).message);
    await prepareForProvider(handover, parsed.config);
    await annotate(handover, { ...usersValues(handover, [TARGET_TYPE]), [TYPE]: 'nlb' });
  }
  await restoreProtection(handover);
  await handover.end();
  return { done: `handed back to the cloud provider, at ${handover.record.hostname}` };
}

async function returnToController(handover: LiveHandover): Promise<Turn> {
  const { loadBalancer, paths } = await handover.nlb();
  // A binding from before the adoption has the name that the controller is about to need.
  const stale = (await bindingsOf(handover)).filter(
    ({ targetGroupArn }) => !paths.some(({ targetGroup }) => targetGroup.arn === targetGroupArn),
  );
  if (stale.length > 0) {
    await deleteBindings(handover, stale, { force: true });
    return 'again';
  }
  const { service, record } = handover;
  if (!hasClass(handover, record.origin.class)) {
    const annotations = { ...service.annotations, ...usersValues(handover, [TYPE]) };
    const arriving = statedForController(annotations, record.origin, loadBalancer.scheme, paths);
    await changeClass(handover, { to: record.origin.class, arriving });
    return 'again';
  }
  await handover.publish();
  await restoreChecks(handover);
  await restoreProtection(handover);
  await handover.save({ spec: undefined }, 'Returned');
  return 'again';
}

/** berth's rules stay until the controller has made its own, or can be given them. */
async function awaitController(run: Run, handover: LiveHandover): Promise<Turn> {
  const { service, snapshot, record } = handover;
  const [{ paths, securityGroups }, bindings] = await Promise.all([handover.nlb(), bindingsOf(handover)]);
  const done = `handed back to ${CONTROLLER}, at ${record.hostname}`;
  const hasTaken =
    service.finalizers.includes(CONTROLLER_FINALIZER) &&
    !findBackendGroup(securityGroups, snapshot.cluster) &&
    paths.every(({ targetGroup }) =>
      bindings.some((each) => each.isSynced && each.targetGroupArn === targetGroup.arn),
    );
  if (!hasTaken) {
    if (!hasWaited(run, handover, TAKEN_WITHIN_SECONDS)) {
      return { waitFor: `${CONTROLLER} to take the Service` };
    }
    const again =
      securityGroups.length === 0 ? ", and then run this again to give it berth's node rules" : '';
    return {
      done: `${done}. It has yet to take the Service, and until then no target changes: start it${again}`,
    };
  }
  const rules = await readOwnRules(handover);
  if (await hasOwnNodeRules(snapshot, service)) {
    await handover.perform(
      [...rules].flatMap(([id, some]) =>
        ruleSteps('revoke', refTo('security-group', { name: id, id }), some),
      ),
    );
  } else {
    await redescribe(handover, rules, () => CONTROLLER_RULE_DESCRIPTION);
  }
  await handover.end();
  return { done };
}

async function round(run: Run, handover: LiveHandover): Promise<Turn> {
  const { service, stage, snapshot, kube, record } = handover;
  const wanted = wantsLoadBalancer(service, snapshot.settings);
  if (service.terminating) throw new Failure('blocked', 'The Service is being deleted. See "berth sweep".');
  if (!stage && !wanted) {
    return { done: `handed back to ${CONTROLLER_NAMES[record.origin.controller]}, at ${record.hostname}` };
  }
  await checkKubernetesRights(run, handover);
  await checkAwsRights(run, handover, 'hand-back');
  if (!stage || record.verb === 'adopt') {
    const first = handover.fromProvider || !wanted ? 'Requested' : 'Serving';
    const next = !stage || stage === 'Serving' ? first : 'Holding';
    await handover.save({ verb: 'hand-back', changedAt: undefined }, next);
    return 'again';
  }
  if (stage === 'Requested') {
    if (!hasWaited(run, handover, ANSWER_WITHIN_SECONDS)) return BERTHS_ANSWER;
    handover.log.warn('berth has not answered. It will leave the Service alone when it runs again');
    await handover.save({}, 'Holding');
    return 'again';
  }
  if (stage === 'Serving') return outwaitTagCache(handover);
  if (stage === 'Returned') return awaitController(run, handover);

  if (await giveResources(handover)) return 'again';
  if (isClaimed(service)) {
    await openGates(handover, (gate) => gate === READINESS_GATE);
    await releaseService(kube, service);
    return 'again';
  }
  return handover.fromProvider ? returnToProvider(handover) : returnToController(handover);
}

export function handBack(operator: Operator, proposal: Proposal, timeoutMs: number): Promise<string> {
  return begin(operator, proposal, round, timeoutMs);
}
