// Clusters that are not plain EC2 nodes with kube-proxy, in three zones.
import { interfaceOf } from '../../../demo/world/aws/firewall.ts';
import { instanceOf, launchNode, launchPod } from '../../../demo/world/fixtures.ts';
import { OWNED } from '../../../demo/world/other-controllers.ts';
import { SECOND } from '../../../shared/core/clock.ts';
import { addNode, heal } from '../stage/machines.ts';
import { NAMES, POD_PORTS } from '../stage/shape.ts';
import { letter, ownName, which } from './letter.ts';

const NEW_ZONE = 'us-east-1d';

export const clusters = {
  'replace kube-proxy': letter(3, {}, ({ cloud }) => {
    const { answers } = cloud;
    cloud.answers = (id, port, check) => port !== 10256 && answers(id, port, check);
  }),
  'add GPU node': letter(1, {}, ({ life, cloud }) => {
    const { instanceId } = addNode(life);
    const [{ subnetId }, efa] = [interfaceOf(cloud, instanceId)!, cloud.addNodeGroup(`efa-${cloud.hex(6)}`)];
    cloud.addInterface({
      instanceId,
      subnetId,
      type: 'efa-only',
      cardIndex: 1,
      deviceIndex: 0,
      groupIds: [efa],
    });
  }),
  'restart instance': letter(2, { which }, ({ stage, life, cloud, cluster }, it) => {
    const node = cluster.nodes()[it.which % cluster.nodes().length]!;
    const [{ name }, id] = [node.metadata, instanceOf(node)!];
    const turn = (from: string, state: 'stopped' | 'running', status: string) => {
      if (cloud.instances.get(id)?.state !== from || !cluster.store.get('nodes', name)) return;
      cloud.instances.update(id, { state });
      cluster.editNode(name, (each) => (each.status.conditions[0].status = status));
    };
    addNode(life);
    turn('running', 'stopped', 'Unknown');
    stage.later(25 * SECOND, () => turn('stopped', 'running', 'True'));
  }),
  'spread to a new zone': letter(3, { name: ownName }, ({ life, cloud }, it) => {
    const tags = { 'kubernetes.io/role/elb': '1', 'kubernetes.io/role/internal-elb': '1' };
    const { id: subnetId } =
      cloud.subnets.find(({ zone }) => zone === NEW_ZONE) ??
      cloud.addSubnet({ zone: NEW_ZONE, cidr: '10.0.192.0/19', ipv6Cidr: '2001:db8:1:e0::/64', tags });
    const { name: nodeName, instanceId } = launchNode(life, { subnetId, labels: { pool: 'a' } });
    cloud.instances.update(instanceId, { tags: OWNED });
    launchPod(life, {
      name: `${it.name}-${cloud.hex(5)}`,
      labels: { app: it.name },
      ports: POD_PORTS,
      family: 'both',
      nodeName,
    });
  }),
  'give pods only IPv4': letter(2, {}, ({ life, cluster }) => {
    const isOwn = (labels: Record<string, string> = {}) => NAMES.some((name) => name === labels.app);
    const addPod = cluster.addPod.bind(cluster);
    cluster.addPod = (pod) =>
      addPod(isOwn(pod.labels) ? { ...pod, addresses: pod.addresses.slice(0, 1) } : pod);
    for (const { metadata } of cluster.pods()) if (isOwn(metadata.labels)) cluster.removePod(metadata.name);
    heal(life);
  }),
  "add a node that does not admit the user's group": letter(2, {}, ({ life, cloud }) => {
    addNode(life, [cloud.addNodeGroup(`closed-${cloud.hex(6)}`, OWNED)]);
  }),
};
