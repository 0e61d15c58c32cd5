import { expect } from 'expect';
import { describeCluster, whyEksCannotTell } from '../../shared/aws/eks.ts';
import { describeAddresses, describeInstances, listSubnets } from '../../shared/aws/network.ts';
import {
  createSecurityGroup,
  deleteSecurityGroup,
  grant,
  grantEgress,
  revoke,
} from '../../shared/aws/security-groups.ts';
import { addTags, removeTags } from '../../shared/aws/tags.ts';
import type { Rule } from '../../shared/model/aws.ts';
import { findGroup, loadBalancer, revokeEgress, securityGroup, TAGS, type Cases, type Site } from './site.ts';

const tcp = (port: number, source = '10.1.0.0/16'): Rule => ({
  protocol: 'tcp',
  from: port,
  to: port,
  source,
});

async function ports(site: Site, id: string) {
  return (await findGroup(site, id))!.ingress.map(({ from }) => from).toSorted((a, b) => a - b);
}

export const EC2_CASES: Cases = {
  async 'a new security group is listed with its tags, no ingress and open egress'(site) {
    const group = await securityGroup(site);
    expect(await findGroup(site, group.id)).toEqual({
      ...group,
      tags: TAGS,
      ingress: [],
      egress: expect.arrayContaining(group.egress),
    });
  },

  async 'creating a group whose name is taken gives the existing one, with its own tags'(site) {
    const { id } = await securityGroup(site);
    expect(await createSecurityGroup(site.aws, `front${site.suffix}`, 'again', { a: 'b' })).toMatchObject({
      id,
      tags: TAGS,
    });
  },

  async "a group's name is taken whatever its case"(site) {
    expect((await securityGroup(site, 'front')).id).toBe((await securityGroup(site, 'FRONT')).id);
  },

  async 'a description with a character that EC2 forbids is refused'({ aws }) {
    await expect(createSecurityGroup(aws, 'arrow', 'a → b', TAGS)).rejects.toMatchObject({
      code: 'InvalidParameterValue',
    });
  },

  async 'rules of every kind of source read back as granted, and are revoked'(site) {
    const [{ id }, peer] = [await securityGroup(site), await securityGroup(site, 'peer')];
    const rules = [
      { ...tcp(80), description: 'IPv4' },
      tcp(80, '2001:db8::/32'),
      { protocol: 'udp', from: 30000, to: 32767, source: peer.id, description: 'berth: a group' },
      { protocol: 'icmp', from: 3, to: 4, source: '0.0.0.0/0' },
      { protocol: '-1', from: -1, to: -1, source: '10.2.0.0/16' },
    ];
    await grant(site.aws, id, rules);
    const { ingress } = (await findGroup(site, id))!;
    expect(new Set(ingress)).toEqual(new Set(rules));
    await revoke(site.aws, id, ingress);
    expect(await ports(site, id)).toEqual([]);
  },

  async 'a range with host bits is stored without them'(site) {
    const { id } = await securityGroup(site);
    await grant(site.aws, id, [tcp(80, '198.51.100.9/24')]);
    await revoke(site.aws, id, [tcp(80, '198.51.100.0/24')]);
    expect(await ports(site, id)).toEqual([]);
  },

  async 'a rule that exists does not stop the rest of a grant, nor a missing one the rest of a revoke'(site) {
    const { id } = await securityGroup(site);
    await grant(site.aws, id, [tcp(2)]);
    await grant(site.aws, id, [tcp(1), tcp(2), tcp(3)]);
    expect(await ports(site, id)).toEqual([1, 2, 3]);
    await revoke(site.aws, id, [tcp(1), tcp(9), tcp(3)]);
    expect(await ports(site, id)).toEqual([2]);
  },

  async 'the 61st rule is blocked by the quota'(site) {
    const { id } = await securityGroup(site);
    await grant(
      site.aws,
      id,
      Array.from({ length: 60 }, (_, index) => tcp(index + 1)),
    );
    await expect(grant(site.aws, id, [tcp(61)])).rejects.toMatchObject({
      kind: 'blocked',
      code: 'RulesPerSecurityGroupLimitExceeded',
    });
  },

  async 'egress that was removed is granted again, however often'(site) {
    const { id } = await securityGroup(site);
    await revokeEgress(site.aws.ec2, id);
    expect(await findGroup(site, id)).toMatchObject({ egress: [] });
    await grantEgress(site.aws, id);
    await grantEgress(site.aws, id);
    expect(await findGroup(site, id)).toMatchObject({
      egress: [
        { protocol: '-1', source: '0.0.0.0/0' },
        { protocol: '-1', source: '::/0' },
      ],
    });
  },

  async "a group's tags are added, changed and removed one by one"(site) {
    const { id } = await securityGroup(site);
    await addTags(site.aws, { kind: 'security-group', name: '', id }, { team: 'new', empty: '' });
    await removeTags(site.aws, { kind: 'security-group', name: '', id }, ['berth/cluster', 'absent']);
    expect((await findGroup(site, id))!.tags).toEqual({ team: 'new', empty: '' });
  },

  async 'deleting a group waits for a load balancer or a rule that uses it'(site) {
    const [attached, cited] = [await securityGroup(site), await securityGroup(site, 'cited')];
    await loadBalancer(site, {}, [attached.id]);
    await grant(site.aws, site.nodeGroup, [tcp(80, cited.id)]);
    for (const { id } of [attached, cited]) {
      await expect(deleteSecurityGroup(site.aws, id)).rejects.toMatchObject({
        kind: 'conflict',
        code: 'DependencyViolation',
      });
    }
  },

  async 'a deleted group can be deleted again and revoked from, but not granted to'(site) {
    const { id } = await securityGroup(site);
    await deleteSecurityGroup(site.aws, id);
    await deleteSecurityGroup(site.aws, id);
    await revoke(site.aws, id, [tcp(80)]);
    expect(await findGroup(site, id)).toBeUndefined();
    await expect(grant(site.aws, id, [tcp(80)])).rejects.toMatchObject({ kind: 'not-visible' });
  },

  async "the VPC's subnets are listed with zone, role and free addresses"(site) {
    const subnets = await listSubnets(site.aws);
    const internal = subnets.filter(({ tags }) => tags['kubernetes.io/role/internal-elb']);
    expect(subnets).toHaveLength(6);
    expect(new Set(internal.map(({ id, zone }) => ({ subnetId: id, zone })))).toEqual(
      new Set(site.subnetMappings),
    );
    expect(subnets.filter(({ freeAddresses }) => freeAddresses < 8)).toEqual([]);
  },

  async 'an unknown instance does not hide the others, and a wildcard matches none'(site) {
    const { id } = await site.launch();
    const found = await describeInstances(site.aws, ['i-00000000000000000', id]);
    expect([...found.values()]).toMatchObject([
      { id, state: 'running', interfaces: [{ groups: [site.nodeGroup] }] },
    ]);
    expect((await describeInstances(site.aws, ['i-*'])).size).toBe(0);
  },

  async "a pod's address leads to the groups of its interface"(site) {
    const { podAddress } = await site.launch();
    const found = await describeAddresses(site.aws, [podAddress, '192.0.2.1']);
    expect([found.get(podAddress), found.get('192.0.2.1')]).toEqual([[site.nodeGroup], undefined]);
  },

  async 'EKS does not know an unknown cluster, and cannot tell of one in another account'({ aws }) {
    expect(await describeCluster(aws, 'unknown')).toBeUndefined();
    const arn = `arn:aws:eks:${await aws.eks.config.region()}:999999999999:cluster/prod`;
    expect(await whyEksCannotTell(aws, arn)).toMatch(/account 999999999999, not \d{12}$/);
  },
};
