// What an NLB may have that no Service can ask for. It goes again when the faults stop, so that a refused edit can go on.
import { registered } from '../../../demo/world/aws/elb-targets.ts';
import { interfaceOf } from '../../../demo/world/aws/firewall.ts';
import type { Listener } from '../../../demo/world/aws/records.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import { editMigrant } from '../stage/migrant-edits.ts';
import { isChangingHands, migrantNamed, serviceOf } from '../stage/migrants.ts';
import { listenersOf, nlbOf } from '../stage/resources.ts';
import type { Scene } from '../stage/scene.ts';
import { certificateArn, isWanted, NAMES, shapeOf } from '../stage/shape.ts';
import { unmodelledSince } from '../stage/unmodelled.ts';
import { anyName as name, letter, oneOf, which } from './letter.ts';
import { editShape } from './services.ts';

const VERIFY = {
  Mode: 'verify',
  TrustStoreArn: 'arn:aws:elasticloadbalancing:us-east-1:111122223333:truststore/ca/1',
};

function setOnListeners(
  scene: Scene,
  service: string,
  field: 'mutualAuthentication' | 'rules',
  value: (listener: Listener) => unknown,
) {
  const { stage, cloud } = scene;
  const nlb = nlbOf(scene, service);
  if (!nlb) return;
  for (const each of listenersOf(cloud, nlb.id)) cloud.listeners.update(each.id, { [field]: value(each) });
  unmodelledSince(stage).set(nlb.id, stage.clock.now());
  stage.count('setting that berth does not model');
  stage.later(Infinity, () => {
    for (const { id } of listenersOf(cloud, nlb.id)) cloud.listeners.update(id, { [field]: undefined });
  });
}

/** The models of the other controllers know nothing of TLS, so this does what their originals would. */
async function switchTlsOn(scene: Scene, service: string) {
  const { stage, life, cloud, cluster } = scene;
  const migrant = migrantNamed(stage, life, service);
  const isBerths = isWanted(cluster.service(service));
  if (!migrant) {
    return isBerths && (editShape(scene, service, { certificates: 'one' }), stage.clock.advance(20 * SECOND));
  }
  if (!serviceOf(migrant) || isChangingHands(stage, migrant)) return undefined;
  editMigrant(migrant, { certificates: 'one' });
  const tls = { protocol: 'TLS', certificate: certificateArn('one'), sslPolicy: 'ELBSecurityPolicy-2016-08' };
  for (const { id } of isBerths ? [] : listenersOf(cloud, migrant.arn)) cloud.listeners.update(id, tls);
  return stage.clock.advance(20 * SECOND);
}

export const unmodelled = {
  /** The edits that replace a listener or a target group, made to the Service of the step before. */
  'replace a part of it': letter(8, { what: oneOf('targets', 'ports') }, (scene, { what }) => {
    const { subject } = scene.stage;
    const service = scene.cluster.service(subject);
    if (!isWanted(service) || !NAMES.some((each) => each === subject)) return;
    const { targets, ports } = shapeOf(service);
    editShape(
      scene,
      subject,
      what === 'targets'
        ? { targets: targets === 'ip' ? 'instance' : 'ip' }
        : { ports: ports === '443' ? '80' : '443' },
    );
  }),
  'ask clients for certificates': letter(4, { name }, async (scene, it) => {
    await switchTlsOn(scene, it.name);
    setOnListeners(scene, it.name, 'mutualAuthentication', ({ protocol }) =>
      protocol === 'TLS' ? VERIFY : undefined,
    );
  }),
  'add listener rules': letter(3, { name }, (scene, it) =>
    setOnListeners(scene, it.name, 'rules', ({ targetGroupArn }) => [targetGroupArn]),
  ),
  'shift a zone away': letter(3, { name, which }, (scene, it) => {
    const { stage, life, cloud, cluster } = scene;
    const nlb = nlbOf(scene, it.name);
    if (!nlb) return;
    life.disturbedAt = stage.clock.now();
    stage.count('zonal shift');
    const pods = cluster.pods().filter(({ metadata }) => metadata.labels?.app === it.name);
    const zones = [
      ...pods.flatMap(({ status }) => interfaceOf(cloud, status.podIP) ?? []),
      nlb.mappings.at(-1)!,
    ];
    cloud.loadBalancers.update(nlb.id, { shiftedZone: zones[it.which % zones.length]!.zone });
    stage.later(
      Infinity,
      () => cloud.loadBalancers.get(nlb.id) && cloud.loadBalancers.update(nlb.id, { shiftedZone: undefined }),
    );
  }),
  "use up the NLBs' quota of targets": letter(2, {}, ({ stage, cloud }) => {
    const { quotas } = cloud;
    if (unmodelledSince(stage).has('quota')) return;
    const counts = cloud.loadBalancers
      .all()
      .map(
        ({ id }) =>
          listenersOf(cloud, id).flatMap(({ forward }) =>
            forward.flatMap(({ arn }) => registered(cloud.targetGroups.get(arn)!)),
          ).length,
      );
    const before = quotas.targetsPerLoadBalancer;
    quotas.targetsPerLoadBalancer = Math.max(2, ...counts);
    unmodelledSince(stage).set('quota', stage.clock.now());
    stage.later(Infinity, () => (quotas.targetsPerLoadBalancer = before));
  }),
};
