import { ImportCertificateCommand } from '@aws-sdk/client-acm';
import * as ec2 from '@aws-sdk/client-ec2';
import { generate } from 'selfsigned';
import { call } from '../../../shared/aws/call.ts';
import { describeInstances } from '../../../shared/aws/network.ts';
import { ConfigurationError } from '../../../shared/core/failure.ts';
import { buildNetwork, tagged } from '../../e2e/harness/network.ts';
import { type LiveSite, WEB_PORT } from '../questions.ts';
import { poll } from '../site.ts';
import { type Access, domainOf, RUN_TAG } from './access.ts';

const IMAGE = 'resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64';

/** It serves an empty folder. Should every clean-up fail, it ends itself after six hours. */
const BOOT_SCRIPT = `#!/bin/sh
shutdown -h +360
systemd-run python3 -m http.server ${WEB_PORT} --directory "$(mktemp -d)"
`;

/** It takes neither this instance type nor a new NLB. */
const CONSTRAINED_ZONE = 'use1-az3';

async function threeZones(access: Access): Promise<string[]> {
  const Filters = [{ Name: 'zone-type', Values: ['availability-zone'] }];
  const reply = await call(access, access.ec2, new ec2.DescribeAvailabilityZonesCommand({ Filters }));
  const usable = reply.AvailabilityZones!.filter(({ ZoneId }) => ZoneId !== CONSTRAINED_ZONE);
  if (usable.length < 3) {
    throw new ConfigurationError('This region has fewer than three zones. Choose another.');
  }
  return usable.slice(0, 3).map(({ ZoneName }) => ZoneName!);
}

async function launch(site: LiveSite, index: number) {
  const { aws } = site;
  const command = new ec2.RunInstancesCommand({
    ImageId: IMAGE,
    InstanceType: 't3.nano',
    MinCount: 1,
    MaxCount: 1,
    SubnetId: site.subnetMappings[index % 3]!.subnetId,
    SecurityGroupIds: [site.nodeGroup],
    UserData: Buffer.from(BOOT_SCRIPT).toString('base64'),
    InstanceInitiatedShutdownBehavior: 'terminate',
  });
  const [{ InstanceId: id = '', NetworkInterfaces }] = (await call(aws, aws.ec2, command)).Instances as [
    ec2.Instance,
  ];
  await poll(
    site,
    'an instance to run',
    async () => (await describeInstances(aws, [id])).get(id)?.state === 'running' || undefined,
  );
  const { NetworkInterfaceId } = NetworkInterfaces![0]!;
  const assign = new ec2.AssignPrivateIpAddressesCommand({
    NetworkInterfaceId,
    SecondaryPrivateIpAddressCount: 1,
  });
  const { AssignedPrivateIpAddresses } = await call(aws, aws.ec2, assign);
  return { id, podAddress: AssignedPrivateIpAddresses!.at(-1)!.PrivateIpAddress! };
}

async function importCertificate(access: Access, runId: string): Promise<string> {
  const pem = await generate([{ name: 'commonName', value: domainOf(runId) }], {
    algorithm: 'sha256',
    keySize: 2048,
  });
  const command = new ImportCertificateCommand({
    Certificate: Buffer.from(pem.cert),
    PrivateKey: Buffer.from(pem.private),
  });
  return (await call(access, access.acm, command)).CertificateArn!;
}

/** Hands out what earlier cases made before it makes more. */
function reusing<T>(made: T[], make: (index: number) => Promise<T>): () => Promise<T> {
  let next = 0;
  return async () => {
    const index = next++;
    return (made[index] ??= await make(index));
  };
}

/** Makes the run's VPC. The function that it returns gives each case its site in that VPC. */
export async function buildSites(
  access: Access,
  runId: string,
  answers: LiveSite['answers'],
): Promise<() => LiveSite> {
  const zones = await threeZones(access);
  const tags = { [RUN_TAG]: runId, Name: `berth-contract-${runId}` };
  const { vpcId, privateSubnets, publicSubnets, nodeGroup } = await buildNetwork(
    access.ec2,
    tags.Name,
    zones,
    tags,
  );
  const instances: Awaited<ReturnType<LiveSite['launch']>>[] = [];
  const certificates: string[] = [];
  let count = 0;
  return () => {
    const site: LiveSite = {
      aws: { ...access, vpcId },
      suffix: `-${runId}-${++count}`,
      subnetMappings: privateSubnets.map((subnetId, index) => ({ subnetId, zone: zones[index]! })),
      publicSubnets,
      nodeGroup,
      launch: reusing(instances, (index) => launch(site, index)),
      certificate: reusing(certificates, () => importCertificate(access, runId)),
      async elasticIp() {
        const command = new ec2.AllocateAddressCommand({
          Domain: 'vpc',
          TagSpecifications: tagged('elastic-ip', tags),
        });
        return (await call(access, access.ec2, command)).AllocationId!;
      },
      answers,
    };
    return site;
  };
}
