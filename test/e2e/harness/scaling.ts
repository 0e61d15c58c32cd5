import {
  AutoScalingClient,
  CreateAutoScalingGroupCommand,
  CreateLaunchConfigurationCommand,
} from '@aws-sdk/client-auto-scaling';
import type { World } from './world.ts';

/** All that is left of a cluster that has been scaled to zero: an empty Auto Scaling group in the VPC. */
export async function scaleToZero({ aws, network }: World, clusterName: string): Promise<void> {
  const scaling = new AutoScalingClient(aws.config);
  const LaunchConfigurationName = 'nodes';
  await scaling.send(
    new CreateLaunchConfigurationCommand({
      LaunchConfigurationName,
      ImageId: 'ami-12345678',
      InstanceType: 't3.small',
    }),
  );
  await scaling.send(
    new CreateAutoScalingGroupCommand({
      AutoScalingGroupName: `${clusterName}-nodes`,
      LaunchConfigurationName,
      MinSize: 0,
      MaxSize: 0,
      VPCZoneIdentifier: network.privateSubnets.join(','),
      Tags: [{ Key: 'KubernetesCluster', Value: clusterName }],
    }),
  );
}
