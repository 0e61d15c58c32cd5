import { expect } from 'expect';
import { HANDOVER_WRITES } from '../../shared/commands/handover/rights.ts';
import { readAttributes, setAttributes } from '../../shared/aws/attributes.ts';
import {
  addCertificates,
  createListener,
  deleteListener,
  listListeners,
  modifyListener,
  removeCertificates,
} from '../../shared/aws/listeners.ts';
import { deleteLoadBalancer, setSecurityGroups, setSubnets } from '../../shared/aws/load-balancers.ts';
import { deniedAmong } from '../../shared/iam/probes.ts';
import { grant } from '../../shared/aws/security-groups.ts';
import { addTags, readTags, removeTags } from '../../shared/aws/tags.ts';
import {
  chain,
  findGroup,
  findLoadBalancer,
  loadBalancer,
  loadBalancers,
  securityGroup,
  TAGS,
  targetGroup,
  targetGroups,
  only,
  TCP_80,
  type Cases,
  type Site,
} from './site.ts';

async function subnetsOf(site: Site, arn: string) {
  return new Set(
    (await findLoadBalancer(site, arn))!.subnetMappings.map(({ subnetId, zone }) => ({ subnetId, zone })),
  );
}

export const LOAD_BALANCER_CASES: Cases = {
  async 'a new load balancer is listed as it was asked for, with its tags'(site) {
    const { id } = await securityGroup(site);
    const { arn, dnsName } = await loadBalancer(site);
    expect(arn).toContain(`:loadbalancer/net/web${site.suffix}/`);
    expect(await loadBalancers(site)).toMatchObject([
      {
        arn,
        dnsName,
        name: `web${site.suffix}`,
        type: 'network',
        scheme: 'internal',
        state: 'active',
        vpcId: site.aws.vpcId,
        securityGroups: [id],
      },
    ]);
    expect(await subnetsOf(site, arn)).toEqual(new Set(site.subnetMappings));
    expect(await readTags(site.aws, [arn])).toEqual(new Map([[arn, TAGS]]));
  },

  async "a repeated create gives the existing load balancer, whoever's it is, unless the settings differ"(
    site,
  ) {
    const { arn } = await loadBalancer(site);
    expect((await loadBalancer(site, { tags: { other: 'owner' } })).arn).toBe(arn);
    expect((await readTags(site.aws, [arn])).get(arn)).toMatchObject(TAGS);
    await expect(loadBalancer(site, { scheme: 'internet-facing' })).rejects.toMatchObject({
      code: 'DuplicateLoadBalancerName',
    });
  },

  async 'checking the permissions for a handover changes nothing'(site) {
    const { balancer, group, listener } = await chain(site);
    const [{ id }, arns] = [await securityGroup(site), [balancer.arn, group.arn, listener]];
    await grant(site.aws, id, [{ protocol: 'tcp', from: 9, to: 9, source: '192.0.2.1/32' }]);
    const read = () =>
      Promise.all([
        loadBalancers(site),
        targetGroups(site),
        listListeners(site.aws, balancer.arn),
        readAttributes(site.aws, 'load-balancer', balancer.arn),
        readTags(site.aws, arns),
        findGroup(site, id),
        findGroup(site, site.nodeGroup),
      ]);
    const before = await read();
    const denied = await deniedAmong(site.aws, [...new Set(Object.values(HANDOVER_WRITES).flat())], {
      loadBalancerArn: balancer.arn,
      paths: [{ listener: { port: 80, protocol: 'TCP', certificates: [] }, targetGroupArn: group.arn }],
      tagged: await readTags(site.aws, arns),
      groupsToTag: [id],
      groupsWithRules: [id, site.nodeGroup],
    });
    expect([denied, await read()]).toEqual([[], before]);
  },

  async 'an unknown security group counts as not visible yet'(site) {
    await expect(loadBalancer(site, {}, ['sg-00000000000000000'])).rejects.toMatchObject({
      kind: 'not-visible',
    });
  },

  async 'a name that starts with internal- is invalid'(site) {
    await expect(loadBalancer(site, { name: 'internal-web' })).rejects.toMatchObject({ kind: 'invalid' });
  },

  async 'two subnets in one zone are refused'(site) {
    const subnetMappings = [
      site.subnetMappings[0]!,
      { ...site.subnetMappings[0]!, subnetId: site.publicSubnets[0]! },
    ];
    await expect(loadBalancer(site, { subnetMappings })).rejects.toMatchObject({
      code: 'InvalidConfigurationRequest',
    });
  },

  async 'an Elastic IP reads back with its subnet'(site) {
    const subnetMappings = [
      { ...site.subnetMappings[0]!, subnetId: site.publicSubnets[0]!, allocationId: await site.elasticIp() },
    ];
    const { arn } = await loadBalancer(site, { scheme: 'internet-facing', subnetMappings });
    expect(await findLoadBalancer(site, arn)).toMatchObject({ subnetMappings });
  },

  async 'a zone is removed and added in place'(site) {
    const { arn } = await loadBalancer(site);
    for (const subnetMappings of [site.subnetMappings.slice(1), site.subnetMappings]) {
      await setSubnets(site.aws, arn, subnetMappings);
      expect(await subnetsOf(site, arn)).toEqual(new Set(subnetMappings));
    }
  },

  async 'one zone is enough'(site) {
    const { arn } = await loadBalancer(site);
    await setSubnets(site.aws, arn, site.subnetMappings.slice(0, 1));
    expect((await subnetsOf(site, arn)).size).toBe(1);
  },

  async 'security groups are replaced in place'(site) {
    const [{ arn }, { id }] = [await loadBalancer(site), await securityGroup(site, 'other')];
    await setSecurityGroups(site.aws, arn, [id], true);
    expect(await findLoadBalancer(site, arn)).toMatchObject({
      securityGroups: [id],
      filtersPrivateLink: true,
    });
  },

  async 'a load balancer made without security groups never gets one'(site) {
    const [{ arn }, { id }] = [await loadBalancer(site, {}, []), await securityGroup(site)];
    await expect(setSecurityGroups(site.aws, arn, [id], true)).rejects.toMatchObject({ name: 'Failure' });
  },

  async 'deletion protection blocks the deletion'(site) {
    const { arn } = await loadBalancer(site);
    await setAttributes(site.aws, 'load-balancer', arn, { 'deletion_protection.enabled': 'true' });
    expect(await readAttributes(site.aws, 'load-balancer', arn)).toMatchObject({
      'deletion_protection.enabled': 'true',
    });
    await expect(deleteLoadBalancer(site.aws, arn)).rejects.toMatchObject({
      kind: 'blocked',
      code: 'OperationNotPermitted',
    });
  },

  async 'a deleted load balancer takes its listeners along, and can be deleted again'(site) {
    const { balancer, listener } = await chain(site);
    await deleteLoadBalancer(site.aws, balancer.arn);
    await deleteLoadBalancer(site.aws, balancer.arn);
    await deleteListener(site.aws, listener);
    expect(await loadBalancers(site)).toEqual([]);
    await expect(listListeners(site.aws, balancer.arn)).rejects.toMatchObject({
      code: 'LoadBalancerNotFound',
    });
  },

  async 'the tags of each kind of resource are added and removed one by one'(site) {
    const { balancer, group, listener } = await chain(site);
    for (const arn of [balancer.arn, group.arn, listener]) {
      await addTags(site.aws, { kind: 'load-balancer', name: '', id: arn }, { team: 'new', more: 'x' });
      await removeTags(site.aws, { kind: 'load-balancer', name: '', id: arn }, ['berth/cluster']);
      expect((await readTags(site.aws, [arn])).get(arn)).toEqual({ team: 'new', more: 'x' });
    }
  },

  async 'a tag with a comma is invalid'(site) {
    const { arn } = await loadBalancer(site);
    await expect(
      addTags(site.aws, { kind: 'load-balancer', name: '', id: arn }, { a: 'b,c' }),
    ).rejects.toMatchObject({ kind: 'invalid' });
  },

  async 'a listener reads back as it was made, and a repeat gives the same one'(site) {
    const { balancer, group, listener } = await chain(site);
    expect(await createListener(site.aws, balancer.arn, TCP_80, only(group.arn), TAGS)).toBe(listener);
    expect(await listListeners(site.aws, balancer.arn)).toMatchObject([
      { ...TCP_80, arn: listener, forward: only(group.arn) },
    ]);
  },

  async 'a port has only one listener'(site) {
    const [{ balancer }, udp] = [
      await chain(site),
      await targetGroup(site, { name: 'udp', protocol: 'UDP' }),
    ];
    const second = createListener(
      site.aws,
      balancer.arn,
      { ...TCP_80, protocol: 'UDP' },
      only(udp.arn),
      TAGS,
    );
    await expect(second).rejects.toMatchObject({ code: 'DuplicateListener' });
  },

  async "a listener's protocol must suit its target group"(site) {
    const { balancer, group } = await chain(site);
    const udp = createListener(
      site.aws,
      balancer.arn,
      { ...TCP_80, port: 53, protocol: 'UDP' },
      only(group.arn),
      TAGS,
    );
    await expect(udp).rejects.toMatchObject({ kind: 'invalid' });
  },

  async 'a listener changes its protocol and target group in place'(site) {
    const [{ balancer, listener }, both] = [
      await chain(site),
      await targetGroup(site, { name: 'both', protocol: 'TCP_UDP' }),
    ];
    await modifyListener(site.aws, listener, { ...TCP_80, protocol: 'TCP_UDP' }, only(both.arn));
    expect(await listListeners(site.aws, balancer.arn)).toMatchObject([
      { protocol: 'TCP_UDP', forward: only(both.arn) },
    ]);
  },

  async 'a TLS listener reads back with its policies, and its default certificate first'(site) {
    const [balancer, group] = [await loadBalancer(site), await targetGroup(site)];
    const [main, kept, dropped] = [
      await site.certificate(),
      await site.certificate(),
      await site.certificate(),
    ];
    const tls = {
      port: 443,
      protocol: 'TLS',
      sslPolicy: 'ELBSecurityPolicy-2016-08',
      alpnPolicy: 'HTTP2Only',
    };
    const arn = await createListener(
      site.aws,
      balancer.arn,
      { ...tls, certificates: [main] },
      only(group.arn),
      TAGS,
    );
    await addCertificates(site.aws, arn, [kept, dropped]);
    await removeCertificates(site.aws, arn, [dropped]);
    expect(await listListeners(site.aws, balancer.arn)).toMatchObject([
      { ...tls, certificates: [main, kept] },
    ]);
  },

  async "a listener's attribute reads back"(site) {
    const { listener } = await chain(site);
    await setAttributes(site.aws, 'listener', listener, { 'tcp.idle_timeout.seconds': '400' });
    expect(await readAttributes(site.aws, 'listener', listener)).toMatchObject({
      'tcp.idle_timeout.seconds': '400',
    });
  },
};
