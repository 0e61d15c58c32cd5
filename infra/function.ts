import { Duration, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import { CfnAccessEntry } from 'aws-cdk-lib/aws-eks';
import { Effect, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { fileURLToPath } from 'node:url';
import {
  type Deployment,
  DEPLOYMENT_VARIABLE,
  type FunctionName,
  MEMORY_MB,
  TIMEOUT_SECONDS,
} from '../shared/core/deployment.ts';
import { RBAC_GROUP } from '../shared/kube/rbac.ts';
import type { Configuration } from './configuration.ts';
import type { FunctionNetwork } from './network.ts';
import { allow } from './grants.ts';

const DESCRIPTION = {
  watch: 'Publishes changes to Services, nodes and endpoints',
  route: 'Turns events into reconcile requests on the work queue',
  reconcile: 'Makes the load balancer match the Service',
  sweep: 'Looks for drift and orphans',
};

/** This file runs from `infra/` in a clone, and from `dist/construct/` in the package. */
const BUNDLES = new URL(
  import.meta.url.endsWith('.ts') ? '../dist/functions/' : '../functions/',
  import.meta.url,
);

export interface FunctionSite {
  configuration: Configuration;
  deployment: Deployment;
  network: FunctionNetwork | undefined;
}

/** A function with its own log group, and its own role, which can so far only log and reach the cluster. */
export function createFunction(parent: Construct, name: FunctionName, site: FunctionSite): lambda.Function {
  const { configuration, deployment, network } = site;
  const scope = new Construct(parent, name);
  const functionName = `${configuration.name}-${name}`;

  const logGroup = new LogGroup(scope, 'Logs', {
    logGroupName: `/aws/lambda/${functionName}`,
    retention: configuration.logRetentionDays,
    removalPolicy: RemovalPolicy.DESTROY,
  });
  const role = new Role(scope, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  const logging = ['logs:CreateLogStream', 'logs:PutLogEvents'];
  role.addToPolicy(allow('LambdaLogs', logging, [logGroup.logGroupArn]));
  grantClusterAccess(role, site);

  const fn = new lambda.Function(scope, 'Function', {
    functionName,
    description: DESCRIPTION[name],
    runtime: lambda.Runtime.NODEJS_24_X,
    architecture: lambda.Architecture.ARM_64,
    code: lambda.Code.fromAsset(fileURLToPath(new URL(name, BUNDLES))),
    handler: 'index.handler',
    memorySize: name === 'watch' ? configuration.watchMemoryMb : MEMORY_MB[name],
    timeout: Duration.seconds(TIMEOUT_SECONDS[name]),
    role,
    logGroup,
    tracing: configuration.tracing ? lambda.Tracing.ACTIVE : undefined,
    // A retry goes round through the queues, and Lambda would cut that off as a loop after 16 turns.
    recursiveLoop: name === 'route' || name === 'reconcile' ? lambda.RecursiveLoop.ALLOW : undefined,
    environment: {
      [DEPLOYMENT_VARIABLE]: Stack.of(scope).toJsonString(deployment),
      POWERTOOLS_LOG_LEVEL: configuration.logLevel.toUpperCase(),
    },
  });
  if (network) attachToVpc(fn, functionName, network);

  Validations.of(fn).acknowledge({
    id: 'AwsSolutions-L1',
    reason:
      'Node 24 is the newest runtime that the bundles are tested on, and is supported until April 2028.',
  });
  if (network || configuration.tracing) {
    Validations.of(role).acknowledge({
      id: 'AwsSolutions-IAM5[Resource::*]',
      reason: "X-Ray's actions, and those by which Lambda manages its network interfaces, take no resource.",
    });
  }
  return fn;
}

function grantClusterAccess(role: Role, { configuration, deployment: { access } }: FunctionSite): void {
  if (access.kind === 'eks') {
    role.addToPolicy(allow('FindCluster', ['eks:DescribeCluster'], [access.arn]));
    if (!configuration.accessEntries) return;
    new CfnAccessEntry(role.node.scope ?? role, 'AccessEntry', {
      clusterName: configuration.settings.clusterName,
      principalArn: role.roleArn,
      kubernetesGroups: [RBAC_GROUP],
    });
    return;
  }

  // Secrets Manager accepts an ARN without its six random characters, but checks the whole one.
  const secret = [access.secretArn, `${access.secretArn}-??????`];
  role.addToPolicy(allow('ReadKubeconfig', ['secretsmanager:GetSecretValue'], secret));
  const key = configuration.kubeconfigKeyArn;
  if (key) {
    const viaSecret = { 'kms:ViaService': `secretsmanager.${Stack.of(role).region}.amazonaws.com` };
    role.addToPolicy(allow('DecryptKubeconfig', ['kms:Decrypt'], [key], { StringEquals: viaSecret }));
  }
}

function attachToVpc(fn: lambda.Function, functionName: string, network: FunctionNetwork): void {
  (fn.node.defaultChild as lambda.CfnFunction).vpcConfig = {
    subnetIds: network.subnetIds,
    securityGroupIds: [network.securityGroupId],
  };
  const writes = [
    'ec2:AssignPrivateIpAddresses',
    'ec2:CreateNetworkInterface',
    'ec2:DeleteNetworkInterface',
    'ec2:UnassignPrivateIpAddresses',
  ];
  const reads = ['ec2:DescribeNetworkInterfaces', 'ec2:DescribeSubnets'];
  fn.addToRolePolicy(allow('LambdaInterfaces', [...writes, ...reads], ['*']));
  // The key is present in the calls of the function's code, and absent from Lambda's own.
  const arn = Stack.of(fn).formatArn({ service: 'lambda', resource: `function:${functionName}` });
  fn.addToRolePolicy(
    new PolicyStatement({
      sid: 'NoInterfacesFromCode',
      effect: Effect.DENY,
      actions: writes,
      resources: ['*'],
      conditions: { ArnEquals: { 'lambda:SourceFunctionArn': arn } },
    }),
  );
}
