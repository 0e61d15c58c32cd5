import * as acm from '@aws-sdk/client-acm';
import * as ec2 from '@aws-sdk/client-ec2';
import { setAttributes } from '../../../shared/aws/attributes.ts';
import { allPages, type Aws, call, inVpc } from '../../../shared/aws/call.ts';
import { deleteLoadBalancer } from '../../../shared/aws/load-balancers.ts';
import { deleteSecurityGroup, listSecurityGroups, revoke } from '../../../shared/aws/security-groups.ts';
import { deleteTargetGroup } from '../../../shared/aws/target-groups.ts';
import { MINUTE, SECOND } from '../../../shared/core/clock.ts';
import { messageOf } from '../../../shared/core/failure.ts';
import { loadBalancers, targetGroups } from '../site.ts';
import { type Access, domainOf, RUN_TAG } from './access.ts';

/** Nothing is remembered. Each round lists what a run has left, so that a later process can finish the job. */

type Leftover = [name: string, remove: () => Promise<unknown>];

/** An NLB's network interfaces can outlive it by ten minutes. */
const PATIENCE_MS = 20 * MINUTE;
const ROUND_MS = 2 * SECOND;

export async function balancingIn(aws: Aws): Promise<Leftover[]> {
  const removeBalancer = async (arn: string) => {
    await setAttributes(aws, 'load-balancer', arn, { 'deletion_protection.enabled': 'false' }).catch(
      () => {},
    );
    await deleteLoadBalancer(aws, arn);
  };
  return [
    ...(await loadBalancers({ aws })).map(({ arn }): Leftover => [arn, () => removeBalancer(arn)]),
    ...(await targetGroups({ aws })).map(({ arn }): Leftover => [arn, () => deleteTargetGroup(aws, arn)]),
  ];
}

async function allIn(aws: Aws): Promise<Leftover[]> {
  const { Filters } = inVpc(aws);
  const reservations = await allPages(aws, aws.ec2, ec2.DescribeInstancesCommand, { Filters });
  const instances = reservations
    .flatMap(({ Reservations = [] }) => Reservations.flatMap(({ Instances = [] }) => Instances))
    .filter(({ State }) => State?.Name !== 'terminated');
  const groups = (await listSecurityGroups(aws)).filter(({ name }) => name !== 'default');
  const { RouteTables = [] } = await call(aws, aws.ec2, new ec2.DescribeRouteTablesCommand({ Filters }));
  const { Subnets = [] } = await call(aws, aws.ec2, new ec2.DescribeSubnetsCommand({ Filters }));
  const removeTable = async ({ RouteTableId, Associations = [] }: ec2.RouteTable) => {
    for (const { RouteTableAssociationId: AssociationId } of Associations) {
      await aws.ec2.send(new ec2.DisassociateRouteTableCommand({ AssociationId }));
    }
    await aws.ec2.send(new ec2.DeleteRouteTableCommand({ RouteTableId }));
  };
  return [
    ...(await balancingIn(aws)),
    ...instances.map(({ InstanceId = '' }): Leftover => [
      InstanceId,
      () => aws.ec2.send(new ec2.TerminateInstancesCommand({ InstanceIds: [InstanceId] })),
    ]),
    ...groups.flatMap(({ id, ingress }): Leftover[] => {
      const citing = ingress.filter(({ source }) => source.startsWith('sg-'));
      return citing.length > 0 ? [[`the rules of ${id}`, () => revoke(aws, id, citing)]] : [];
    }),
    ...groups.map(({ id }): Leftover => [id, () => deleteSecurityGroup(aws, id)]),
    ...RouteTables.filter(({ Associations }) => !Associations?.some(({ Main }) => Main)).map(
      (table): Leftover => [table.RouteTableId!, () => removeTable(table)],
    ),
    ...Subnets.map(({ SubnetId = '' }): Leftover => [
      SubnetId,
      () => aws.ec2.send(new ec2.DeleteSubnetCommand({ SubnetId })),
    ]),
  ];
}

export async function leftoversOf(access: Access, runId: string): Promise<Leftover[]> {
  const { ec2: client } = access;
  const Filters = [{ Name: `tag:${RUN_TAG}`, Values: [runId] }];
  const { Vpcs = [] } = await call(access, client, new ec2.DescribeVpcsCommand({ Filters }));
  const { Addresses = [] } = await call(access, client, new ec2.DescribeAddressesCommand({ Filters }));
  const { InternetGateways = [] } = await call(
    access,
    client,
    new ec2.DescribeInternetGatewaysCommand({ Filters }),
  );
  const certificates = (await allPages(access, access.acm, acm.ListCertificatesCommand, {}))
    .flatMap(({ CertificateSummaryList = [] }) => CertificateSummaryList)
    .filter(({ DomainName }) => DomainName === domainOf(runId));
  const removeGateway = async ({ InternetGatewayId, Attachments = [] }: ec2.InternetGateway) => {
    for (const { VpcId } of Attachments) {
      await client.send(new ec2.DetachInternetGatewayCommand({ InternetGatewayId, VpcId }));
    }
    await client.send(new ec2.DeleteInternetGatewayCommand({ InternetGatewayId }));
  };
  const inside: Leftover[] = [];
  for (const { VpcId } of Vpcs) inside.push(...(await allIn({ ...access, vpcId: VpcId! })));
  // The VPC's tag is the only way to what is in it, and a target group does not stop a VPC's deletion.
  const emptied = inside.length > 0 ? [] : Vpcs;
  return [
    ...inside,
    ...Addresses.map(({ AllocationId = '' }): Leftover => [
      AllocationId,
      () => client.send(new ec2.ReleaseAddressCommand({ AllocationId })),
    ]),
    ...certificates.map(({ CertificateArn = '' }): Leftover => [
      CertificateArn,
      () => access.acm.send(new acm.DeleteCertificateCommand({ CertificateArn })),
    ]),
    ...InternetGateways.map((gateway): Leftover => [
      gateway.InternetGatewayId!,
      () => removeGateway(gateway),
    ]),
    ...emptied.map(({ VpcId = '' }): Leftover => [
      VpcId,
      () => client.send(new ec2.DeleteVpcCommand({ VpcId })),
    ]),
  ];
}

/** Lists and removes until a listing is empty. Resolves to what is still there when patience ends, with the reasons. */
export async function removeAll(
  find: () => Promise<Leftover[]>,
  { clock }: Pick<Access, 'clock'>,
): Promise<string[]> {
  const deadline = clock.now() + PATIENCE_MS;
  for (;;) {
    const leftovers = await find();
    if (leftovers.length === 0) return [];
    const refused: string[] = [];
    for (const [name, remove] of leftovers) {
      await remove().catch((error: unknown) => refused.push(`${name}: ${messageOf(error)}`));
    }
    if (clock.now() > deadline) return refused.length > 0 ? refused : leftovers.map(([name]) => name);
    if (refused.length > 0) await clock.sleep(ROUND_MS);
  }
}
