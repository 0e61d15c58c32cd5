// `berth move` only changes whose the NLB is. The new owner's planner then moves each listener, as after any edit.
import { compact, partition, pick, sumBy } from 'es-toolkit';
import { applyWhole } from '../../../aws/apply.ts';
import { Inventory } from '../../../aws/inventory.ts';
import { SECOND } from '../../../core/clock.ts';
import { Failure } from '../../../core/failure.ts';
import { withoutDeadline } from '../../../core/retry.ts';
import { deniedAmong } from '../../../iam/probes.ts';
import { Kube, SERVICES } from '../../../kube/api.ts';
import { lackingRights } from '../../../kube/reviews.ts';
import { setMove } from '../../../kube/writes.ts';
import type { Listener, LoadBalancer, Tagged } from '../../../model/aws.ts';
import { addresseeOf, HOLD_LASTS_MS, isHold, type Move } from '../../../model/handover.ts';
import { fullName } from '../../../model/kubernetes.ts';
import { ownerFor } from '../../../model/names.ts';
import { sameOwner } from '../../../model/owner-tags.ts';
import { wantsLoadBalancer } from '../../../model/service.ts';
import { refTo, type Step } from '../../../model/steps.ts';
import { planTag } from '../../../model/tag-steps.ts';
import { TAG } from '../../../model/tags.ts';
import { guestOf, guestTag, ownershipTags, planTransfer } from '../../../model/transfer.ts';
import { notBegun, repeatRounds } from '../drive.ts';
import {
  BERTHS_ANSWER,
  ENDED,
  freshSnapshot,
  noAnswerFrom,
  overtaken,
  secondsToAnswer,
  type Turn,
} from '../handover.ts';
import { hasPort } from '../nlb.ts';
import { deniedInAws, deniedInKubernetes } from '../permissions.ts';
import { refuse } from '../proposal.ts';
import { MOVE_WRITES, PATCH_STATUS } from '../rights.ts';
import { isHeldBy, type Party } from './parties.ts';
import type { MoveProposal } from './proposal.ts';

/** One run of the command. A later run needs none of the optional fields. */
interface MoveRun extends MoveProposal {
  id: string;
  timeoutMs: number;
  /** The uids of the Services that have had this run's id in their record. */
  claimed: Set<string>;
  /** When the run last asked berth to hold a Service. */
  askedAt?: number;
  progress?: 'checked' | 'retagging' | 'retagged' | 'released';
}

/** The party as it is now. Undefined if its Service is gone. */
async function reread(run: MoveRun, party: Party | undefined): Promise<Party | undefined> {
  const service = await party?.operator.cluster.kube.get(SERVICES, party.name);
  if (!party || service?.uid !== party.service.uid) return undefined;
  const { runner = run.id } = service.move ?? {};
  if (run.claimed.has(service.uid) && runner !== run.id) {
    throw overtaken('a later "berth move" has taken over');
  }
  return { ...party, service };
}

async function record(
  run: MoveRun,
  { operator, service }: Party,
  stage: Move['stage'],
  runner?: string,
): Promise<void> {
  const { nlb, taker, replaces } = run;
  await setMove(operator.cluster.kube, service, {
    stage,
    loadBalancerArn: nlb.arn,
    addressee: addresseeOf(operator.runtime.settings),
    publishes: service.hostname === nlb.dnsName || undefined,
    replaces: service.uid === taker.service.uid && stage === 'Serving' ? replaces : undefined,
    runner,
  });
  run.claimed.add(service.uid);
}

interface Front {
  inventory: Inventory;
  nlb: Tagged<LoadBalancer>;
  listeners: () => Promise<Tagged<Listener>[]>;
}

async function readFront({ nlb, taker }: MoveRun): Promise<Front> {
  const { inventory } = freshSnapshot(taker.operator);
  const [tagged] = await inventory.tagged([nlb]);
  if (!tagged) throw overtaken(`the NLB ${nlb.name} has been deleted`);
  return {
    inventory,
    nlb: tagged,
    listeners: async () => inventory.tagged(await inventory.listeners(nlb.arn)),
  };
}

async function checkRights(run: MoveRun, { inventory, nlb, listeners }: Front): Promise<void> {
  for (const { operator, name } of compact([run.taker, run.giver])) {
    const lacking = await lackingRights(operator.cluster.kube, [PATCH_STATUS], { namespace: name.namespace });
    if (lacking.length > 0) refuse(deniedInKubernetes(lacking, name.namespace));
  }
  const parts = [nlb, ...(await listeners()).filter(({ tags }) => TAG.cluster in tags).slice(0, 1)];
  // The probe sets a tag again. From a stale reading, that must not be a tag which says whose the NLB is.
  const tagged = new Map(parts.map(({ arn, tags }) => [arn, pick(tags, [TAG.deletionPolicy])]));
  const subjects = { loadBalancerArn: nlb.arn, tagged, paths: [], groupsToTag: [], groupsWithRules: [] };
  const denied = await deniedAmong(inventory.aws, MOVE_WRITES, subjects);
  if (denied.length > 0) refuse(deniedInAws(denied, 'move'));
}

/** Reconciles of one Service never overlap, so berth's answer also says that none of them is still writing. */
async function hold(run: MoveRun, parties: Party[]): Promise<Turn | undefined> {
  const now = run.taker.operator.ctx.clock.now();
  const isStale = now - (run.askedAt ?? now) > HOLD_LASTS_MS / 2;
  const living = parties.filter(({ service }) => !service.terminating);
  for (const party of living) {
    const { move } = party.service;
    if (!isStale && move && isHold(move) && move.runner === run.id) continue;
    await record(run, party, 'Requested', run.id);
    run.askedAt = now;
  }
  const silent = living.find(({ service }) => service.move?.stage !== 'Holding');
  if (run.askedAt === now) return BERTHS_ANSWER;
  if (!silent) return undefined;
  if (now - (run.askedAt ?? now) < secondsToAnswer(run.timeoutMs) * SECOND) return BERTHS_ANSWER;
  return refuse(noAnswerFrom(silent.operator.runtime.settings));
}

async function perform(run: MoveRun, inventory: Inventory, steps: Step[]): Promise<void> {
  for (const step of steps) {
    await reread(run, run.taker);
    const failure = await applyWhole(inventory.aws, step, run.taker.operator.runtime.log);
    if (failure) throw failure;
  }
}

/** Whether each of the giver's ports has the weights that were asked for. */
async function isSplit({ nlb, taker, share }: MoveRun): Promise<boolean> {
  const { inventory } = freshSnapshot(taker.operator);
  const own = await inventory.ownedTargetGroups(ownerFor(taker.name, taker.operator.cluster));
  return (await inventory.listeners(nlb.arn)).every(({ port, forward }) => {
    const [ours, theirs] = partition(forward, ({ targetGroup }) =>
      own.some(({ arn }) => arn === targetGroup),
    );
    const [kept, given] = [theirs, ours].map((some) => sumBy(some, ({ weight }) => weight));
    return theirs.length === 0 || !hasPort(taker.service, port) || (kept === share && given === 100 - share);
  });
}

/** Leaves the NLB to whichever Service its tags name. Each one's controller works out the rest. */
async function abandonMove(run: MoveRun, giver: Party | undefined): Promise<never> {
  if (giver && !giver.service.terminating && run.claimed.has(giver.service.uid)) {
    await record(run, giver, 'Moved');
  }
  throw overtaken(
    `${fullName(run.taker.name)} has been deleted, or no longer asks berth for a load balancer`,
  );
}

async function round(run: MoveRun): Promise<Turn> {
  const {
    share,
    nlb: { arn, dnsName },
  } = run;
  const [taker, giver] = [await reread(run, run.taker), await reread(run, run.giver)];
  if (!taker || !wantsLoadBalancer(taker.service, taker.operator.runtime.settings)) {
    return abandonMove(run, giver);
  }
  const { move, hostname, reported } = taker.service;
  const ownership = ownershipTags(taker.operator.cluster, taker.service);

  // 1. Check. A move that only gets another weight needs no hold.
  if (!run.progress) {
    const front = await readFront(run);
    await checkRights(run, front);
    const isOwned =
      Object.values(planTransfer(front.nlb, await front.listeners(), ownership, share)).flat().length === 0;
    run.progress =
      isOwned && move?.stage === 'Serving' && move.loadBalancerArn === arn ? 'retagged' : 'checked';
  }

  // 2. Have berth hold both Services, and 3. retag. The NLB comes first: from then on, neither Service's deletion takes it.
  if (run.progress === 'checked' || run.progress === 'retagging') {
    const waiting = await hold(run, compact([taker, giver]));
    if (waiting) return waiting;
    const { inventory, nlb, listeners } = await readFront(run);
    const isKnown =
      sameOwner(nlb.tags, run.nlb.tags) ||
      [taker, run.giver].some((each) => each && isHeldBy(nlb.tags, each));
    if (!isKnown) throw overtaken(`the NLB has gone to ${nlb.tags[TAG.service]}`);
    const { ofNlb, ofListeners } = planTransfer(nlb, await listeners(), ownership, share);
    run.progress = 'retagging';
    await perform(run, inventory, [...ofNlb, ...ofListeners]);
    // The tags may be slow to show, so the run does not read them back.
    run.progress = 'retagged';
    return 'again';
  }

  // 4. Set the weight, and let both Services go on.
  if (run.progress === 'retagged') {
    const { inventory, nlb } = await readFront(run);
    const guest = isHeldBy(nlb.tags, taker) && guestOf(nlb.tags);
    if (guest) {
      await perform(
        run,
        inventory,
        planTag(refTo('load-balancer', nlb), nlb.tags, guestTag({ ...guest, share })),
      );
    }
    if (giver && !giver.service.terminating) await record(run, giver, 'Moved', run.id);
    await record(run, taker, 'Serving', run.id);
    run.progress = 'released';
    return 'again';
  }

  // 5. Wait. The taker's controller ends the move once no listener forwards to the giver.
  const says = reported ? `. berth says: ${reported.message}` : '';
  if (move && (share === 0 || !(await isSplit(run)))) {
    return { waitFor: `the targets of ${fullName(taker.name)} to turn healthy and get their share${says}` };
  }
  if (!move && hostname !== dnsName) throw overtaken('another command has ended the move');
  // Any change to the record has the giver reconciled, so that it says at once how things stand.
  if (giver?.service.move?.runner) await record(run, giver, giver.service.move.stage);
  const name = fullName(taker.name);
  return {
    done: move
      ? `${name} gets ${100 - share}% of the new connections to ${dnsName}`
      : `${name} has the NLB at ${dnsName}`,
  };
}

/** Puts back the records that a run has replaced with its question, even after Ctrl-C. */
async function withdraw(run: MoveRun): Promise<void> {
  for (const party of compact([run.taker, run.giver]).filter(({ service }) => run.claimed.has(service.uid))) {
    const { cluster, ctx } = party.operator;
    const kube = new Kube(cluster.kube.transport, withoutDeadline(ctx));
    const service = await kube.get(SERVICES, party.name);
    if (service?.move?.runner === run.id) await setMove(kube, service, party.service.move);
  }
}

/** Resolves to the closing message. A failure before the NLB is retagged leaves nothing changed. */
export async function carryOutMove(proposal: MoveProposal, timeoutMs: number): Promise<string> {
  const { operator, service } = proposal.taker;
  const run: MoveRun = {
    ...proposal,
    id: operator.ctx.random().toString(36).slice(2),
    timeoutMs,
    claimed: new Set(),
  };
  try {
    return await repeatRounds({ operator, service, timeoutMs }, () => round(run));
  } catch (error) {
    const hasBegun = run.progress && run.progress !== 'checked';
    if (!(error instanceof Failure) || error.code === ENDED || hasBegun) throw error;
    if (
      !(await withdraw(run).then(
        () => true,
        () => false,
      ))
    ) {
      throw error;
    }
    throw notBegun(error, operator);
  }
}
