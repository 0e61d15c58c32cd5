// Other controllers' live Services: their users' edits, and the commands that move them.
import fc from 'fast-check';
import { MINUTE, SECOND } from '../../../shared/core/clock.ts';
import { runningCommands } from '../stage/commands.ts';
import { finishHandover, type HandoverOptions, startHandover, type Verb } from '../stage/handovers.ts';
import { editMigrant } from '../stage/migrant-edits.ts';
import {
  isBerthsAlone,
  type Migrant,
  migrantNamed,
  MIGRANTS,
  migrantsOf,
  peersOf,
  serveByPeer,
  serviceOf,
} from '../stage/migrants.ts';
import { policyOf } from '../stage/policy.ts';
import { listenersOf } from '../stage/resources.ts';
import type { Scene } from '../stage/scene.ts';
import { annotation, isWanted, type Shape } from '../stage/shape.ts';
import type { Stage } from '../stage/stage.ts';
import { type StartName, STARTS } from '../stage/starts.ts';
import { sweep } from './clean-up.ts';
import { cue, type Letter, letter, oneIn, oneOf, opening, record, sometimes } from './letter.ts';

/** A letter about the Service of the step before, or else about the first that began with another controller. */
function migrantLetter<F>(
  weight: number,
  fields: fc.Arbitrary<F>,
  perform: (scene: Scene, migrant: Migrant, fields: F) => unknown,
): Letter<F> {
  return {
    weight,
    fields,
    perform(scene, given) {
      const { stage, life } = scene;
      const migrant =
        migrantNamed(stage, life, stage.subject) ??
        migrantsOf(stage).find((each) => each.life === life && serviceOf(each));
      if (!migrant) return undefined;
      stage.subject = migrant.name;
      return perform(scene, migrant, given);
    },
  };
}

const options = record<HandoverOptions>({
  killedAt: sometimes(2, cue),
  timeoutMinutes: oneOf(0.5, 3, 30, 30),
  isPatient: oneIn(6),
});

const command = (weight: number, verb?: Verb) =>
  migrantLetter(weight, options, (scene, migrant, given) => {
    startHandover(scene, migrant, verb ?? (isWanted(serviceOf(migrant)) ? 'hand-back' : 'adopt'), given);
  });

const edit = oneOf<Shape[]>(
  { ports: '80' },
  { ports: '443' },
  { ports: '80+443' },
  { ranges: '' },
  { ranges: '10.1.0.0/16' },
  { ranges: '10.0.0.0/8' },
  { policy: 'Local' },
  { policy: 'Cluster' },
  { targets: 'ip' },
  { targets: 'instance' },
  { certificates: 'one,two' },
);

/** Whether the edit means the same to whichever controller comes to carry it out. */
function isUnderstood(stage: Stage, migrant: Migrant, change: Shape) {
  const { life, start, arn } = migrant;
  const service = serviceOf(migrant);
  if (!service) return false;
  // Kubernetes allows source ranges only on the type LoadBalancer.
  if ('ranges' in change) return service.spec.type === 'LoadBalancer' && !start.ownGroup && !start.client;
  if (change.ports) {
    // A port that returns gets a new node port, and the model of AWS Load Balancer Controller would keep its old group.
    const isReturning = listenersOf(life.cloud, arn).some(
      ({ port }) =>
        change.ports!.split('+').includes(String(port)) &&
        !service.spec.ports.some((each: any) => each.port === port),
    );
    if (isReturning && start.peer === 'controller' && !isBerthsAlone(migrant)) return false;
    // A pod's gate names a port.
    return !start.gated || change.ports !== '443';
  }
  if (change.policy) return true;
  const staysBerths =
    isBerthsAlone(migrant) && !runningCommands(stage).some(({ verb }) => verb === 'hand-back');
  // Without security groups, source ranges do not hold for IP targets.
  const hasGroups = life.cloud.loadBalancers.get(arn)?.groupIds.length;
  return staysBerths && (!change.targets || (hasGroups && annotation(service, 'type') !== 'nlb-ip'));
}

/** The manual says so. A target group that has berth's tags already cannot go while the other controller's NLB stays. */
async function sweepPeersOrphan(scene: Scene, migrant: Migrant) {
  if (!migrant.isPeersOrphan || serviceOf(migrant) || migrant.life.deletedAt) return;
  const command = sweep(scene, {}, { only: [`default/${migrant.name}`] });
  await scene.stage.waitFor(() => command.outcome, 5 * MINUTE);
}

const start = oneOf(...(Object.keys(STARTS) as StartName[]));

export const handovers = {
  'another controller serves': opening(
    letter(2, { start, adopted: oneIn(3), isBusy: sometimes(3, oneOf(true)) }, async (scene, it) => {
      const { stage, life } = scene;
      const name = MIGRANTS.find((each) => !stage.lives.some(({ apps }) => apps.has(each)));
      // The other controllers' tags do not tell two clusters of one name apart.
      if (!name || life !== stage.lives[0]) return;
      await serveByPeer(scene, name, STARTS[it.start]);
      const migrant = migrantNamed(stage, life, name);
      if (!migrant) return;
      stage.subject = name;
      const peer = peersOf(life)![migrant.start.peer];
      const { delayMs } = peer;
      if (it.isBusy && delayMs < SECOND) {
        peer.delayMs = 15 * SECOND;
        stage.later(Infinity, () => (peer.delayMs = delayMs));
      }
      stage.chores.push(
        () => finishHandover(stage, migrant),
        () => sweepPeersOrphan(scene, migrant),
      );
      const adoption = it.adopted && startHandover(scene, migrant, 'adopt');
      if (adoption) await stage.waitFor(() => adoption.outcome, 3 * MINUTE);
    }),
  ),
  adopt: command(4, 'adopt'),
  'hand back': command(4, 'hand-back'),
  /** Whichever of the two has something to do. */
  'change hands': command(16),
  patch: migrantLetter(
    8,
    record({ change: edit }),
    ({ stage }, migrant, { change }) => isUnderstood(stage, migrant, change) && editMigrant(migrant, change),
  ),
  'remove, renumber or add a port': migrantLetter(5, record({}), ({ stage }, migrant) => {
    const ports = serviceOf(migrant)
      ?.spec.ports.map(({ port }: any) => port)
      .join('+');
    const change: Shape = { ports: ports === '80' ? '443' : ports === '443' ? '80+443' : '80' };
    if (isUnderstood(stage, migrant, change)) editMigrant(migrant, change);
  }),
  'set the type back': migrantLetter(
    6,
    record({ withClass: oneIn(3) }),
    ({ stage, cluster, installation }, migrant, { withClass }) => {
      if ((serviceOf(migrant)?.spec.type ?? 'LoadBalancer') === 'LoadBalancer') return;
      stage.count('type set back in a class change');
      cluster.changeType(
        migrant.name,
        'LoadBalancer',
        withClass ? installation.settings.loadBalancerClass : undefined,
      );
    },
  ),
  'press Ctrl-C': letter(2, {}, ({ stage }) => runningCommands(stage).at(-1)?.interrupt()),
  'forbid by policy': letter(
    2,
    { what: oneOf('NodePort', 'NodePort', 'berth/nlb', 'service.k8s.aws/nlb'), seconds: oneOf(30, 1000) },
    ({ stage, life, cluster }, { what, seconds }) => {
      const policy = policyOf(stage);
      if (life !== stage.lives[0] || policy.since < Infinity) return;
      stage.count('admission policy');
      policy.since = stage.clock.now();
      cluster.admission = ({ spec }) => [spec.type, spec.loadBalancerClass].includes(what) && `no ${what}`;
      stage.later(seconds * SECOND, () => (cluster.admission = () => false));
    },
  ),
};
