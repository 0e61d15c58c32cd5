import { without } from 'es-toolkit';
import { MINUTE, SECOND } from '../../core/clock.ts';
import { Failure } from '../../core/failure.ts';
import { counted } from '../../core/text.ts';
import { hasNoGroups } from '../../model/aws.ts';
import { directRuleDescription } from '../../model/names.ts';
import { CONTROLLER_NAMES, isAdopted } from '../../model/origin.ts';
import { isReady, wantsLoadBalancer } from '../../model/service.ts';
import { CONTROLLER_FINALIZER } from '../../peers/load-balancer-controller.ts';
import { annotate, ATTRIBUTES, override, TYPE, unclaimed, withProtection } from './annotations.ts';
import { bindingsOf, deleteBindings, listBindings } from './bindings.ts';
import { changeClass, hasClass, PROVIDER_FINALIZER } from './class-change.ts';
import type { Proposal, Turn } from './drive.ts';
import { CONTROLLER_GATE, openGates } from './gates.ts';
import type { LiveHandover, Operator } from './handover.ts';
import { restoreChecks } from './health-checks.ts';
import { planKeepAlive, planRemovalOfExtraListeners } from './listeners.ts';
import { readPeersRules, redescribe } from './node-rules.ts';
import {
  begin,
  BERTHS_ANSWER,
  checkAwsRights,
  checkKubernetesRights,
  hasWaited,
  type Run,
} from './opening.ts';
import { isProtected, restoreProtection, setProtection } from './protection.ts';
import { planTagsForBerth } from './tags.ts';

/** Takes an NLB over from the controller that made it. The order matters: each step makes the next one safe. */

const ANSWER_WITHIN_SECONDS = 45;
/** The cloud provider waits five minutes at most before it tries a failed sync again. */
const PROVIDER_RETRY_MS = 6 * MINUTE;
/** AWS Load Balancer Controller remembers a security group's rules for ten minutes. */
const RULE_CACHE_MS = 10.5 * MINUTE;
/** If a deleted binding stays longer, its controller is not running. Each run waits anew: it may have just been started. */
const CLEAN_UP_SECONDS = 60;

const protectedAttributes = (handover: LiveHandover): Record<string, string> => ({
  [ATTRIBUTES]: withProtection(handover.annotation(ATTRIBUTES)),
});

/** Nothing that can be read proves that a berth serves this cluster, so the condition asks, and berth answers in it. */
async function askBerth(run: Run, handover: LiveHandover, seconds: number): Promise<Turn> {
  if (!handover.stage) {
    await handover.save({}, 'Requested');
    return 'again';
  }
  if (!hasWaited(run, handover, seconds)) return BERTHS_ANSWER;
  const { clusterName, vpcId, loadBalancerClass } = handover.snapshot.settings;
  const message =
    `No berth has answered for the cluster ${clusterName}, ${vpcId} and the class ${loadBalancerClass}. ` +
    'Deploy or upgrade it, or see "berth doctor".';
  throw new Failure('blocked', message);
}

async function takeService(handover: LiveHandover): Promise<void> {
  const to = handover.snapshot.settings.loadBalancerClass;
  if (!handover.fromProvider) return changeClass(handover, { to, leaving: protectedAttributes(handover) });
  // When the type changes, the cloud provider deletes the NLB that it finds by name. Either of these stops it.
  await setProtection(handover, true);
  await override(handover, unclaimed(handover));
  return changeClass(handover, { to });
}

async function dropFinalizer(handover: LiveHandover, name: string): Promise<void> {
  if (!handover.service.finalizers.includes(name)) return;
  await handover.patch({ metadata: { finalizers: without(handover.service.finalizers, name) } });
  handover.log.info(`remove the finalizer ${name}`);
}

/** Undoes what an apply of the old manifest, or a last pass of the other controller, has done meanwhile. */
async function keepPeerOff(handover: LiveHandover): Promise<void> {
  if (handover.fromProvider) await annotate(handover, { [TYPE]: 'external' });
  else await override(handover, protectedAttributes(handover));
  if (!handover.fromProvider) await dropFinalizer(handover, CONTROLLER_FINALIZER);
  await handover.publish();
}

/** Resolves to whether it changed anything. */
async function takeResources(handover: LiveHandover): Promise<boolean> {
  const { snapshot, service, record, ctx } = handover;
  const { cluster, settings } = snapshot;
  const nlb = await handover.nlb();
  const owners = { service, cluster, origin: record.origin };
  const tagged = await handover.perform(planTagsForBerth(nlb, owners, settings.loadBalancerClass));
  const rules = await readPeersRules(snapshot, service, nlb, record.origin.controller);
  const described = await redescribe(handover, rules, () => directRuleDescription(cluster));
  if (described || !record.changedAt) await handover.save({ changedAt: ctx.clock.now() });
  return tagged || described;
}

async function awaitListeners(handover: LiveHandover): Promise<Turn | undefined> {
  const { service } = handover;
  const { paths, listeners } = await handover.nlb();
  const served = listeners.filter(({ port }) => service.spec.ports.some((each) => each.port === port));
  const left = served.length - paths.filter(({ targetGroup }) => !isAdopted(targetGroup)).length;
  if (left === 0) return undefined;
  const says = service.ready && !isReady(service) ? `. berth says: ${service.ready.message}` : '';
  return { waitFor: `berth's own targets to turn healthy behind ${counted(left, 'listener')}${says}` };
}

async function releaseFromProvider(handover: LiveHandover): Promise<Turn | undefined> {
  const { service, ctx } = handover;
  const waited = ctx.clock.now() - (service.handover?.since ?? 0);
  // While its finalizer is there, it may have a deletion to try again, which only the protection holds back.
  if (service.finalizers.includes(PROVIDER_FINALIZER) && waited < PROVIDER_RETRY_MS) {
    return { waitFor: 'the cloud provider to drop its finalizer' };
  }
  await dropFinalizer(handover, PROVIDER_FINALIZER);
  return undefined;
}

async function releaseFromController(run: Run, handover: LiveHandover): Promise<Turn | undefined> {
  const { record, ctx, kube, service } = handover;
  const [nlb, bindings] = await Promise.all([handover.nlb(), bindingsOf(handover)]);
  if (bindings.length > 0) {
    // It would revoke the rules that it remembers as its own, which are berth's by now.
    if (hasNoGroups(nlb.loadBalancer) && ctx.clock.now() - (record.changedAt ?? 0) < RULE_CACHE_MS) {
      return {
        waitFor: `${CONTROLLER_NAMES[record.origin.controller]} to forget its rules, which takes ten minutes`,
      };
    }
    const force = bindings.every((each) => each.terminating) && hasWaited(run, handover, CLEAN_UP_SECONDS);
    await deleteBindings(handover, bindings, { force });
    return { waitFor: `${counted(bindings.length, 'TargetGroupBinding')} to go`, seconds: 1 };
  }
  const tended = (await listBindings(kube, service.namespace)).map(({ name }) => CONTROLLER_GATE + name);
  await openGates(handover, (gate) => gate.startsWith(CONTROLLER_GATE) && !tended.includes(gate));
  await handover.perform(planRemovalOfExtraListeners(nlb, service, isAdopted));
  return undefined;
}

async function round(run: Run, handover: LiveHandover, timeoutMs: number): Promise<Turn> {
  const { service, stage, snapshot } = handover;
  const done = { done: `adopted, at ${handover.record.hostname}` };
  const wanted = wantsLoadBalancer(service, snapshot.settings);
  if (!stage && wanted) return done;
  await checkKubernetesRights(run, handover);
  if (service.terminating || (stage === 'Serving' && !wanted)) {
    const state = service.terminating ? 'is being deleted' : 'no longer asks berth for a load balancer';
    const remedy = (await isProtected(handover)) ? ' Its NLB has deletion protection, and stays.' : '';
    await handover.end();
    throw new Failure(
      'blocked',
      `The Service ${state}, so the adoption has ended.${remedy} See "berth sweep".`,
    );
  }
  if (!stage || stage === 'Requested') {
    // Sooner than the time is up, so that the failure names the cause.
    return askBerth(run, handover, Math.min(ANSWER_WITHIN_SECONDS, timeoutMs / SECOND / 2));
  }
  // Only now, since ELB's checks are calls to its write actions.
  await checkAwsRights(run, handover, 'adopt');

  if (!hasClass(handover, snapshot.settings.loadBalancerClass)) {
    await takeService(handover);
    return 'again';
  }
  await keepPeerOff(handover);
  await restoreChecks(handover);
  if (await takeResources(handover)) return 'again';
  if (stage === 'Holding') {
    await handover.perform(await planKeepAlive(handover));
    await handover.save({ spec: undefined }, 'Serving');
    return 'again';
  }

  const waiting =
    (await awaitListeners(handover)) ??
    (await (handover.fromProvider ? releaseFromProvider(handover) : releaseFromController(run, handover)));
  if (waiting) return waiting;
  await restoreProtection(handover);
  await handover.end();
  return done;
}

export function adopt(operator: Operator, proposal: Proposal, timeoutMs: number): Promise<string> {
  return begin(operator, proposal, (run, handover) => round(run, handover, timeoutMs), timeoutMs);
}
