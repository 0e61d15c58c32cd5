/** The settings of {@link Berth}. In the app, each is a context key of the same name. */
export interface BerthProps {
  /**
   * The cluster's name. It must be a literal string, not a reference to a cluster in CDK: the stack
   * has to outlive the cluster to clean up after it.
   */
  readonly clusterName: string;

  /** The VPC that holds the nodes and the load balancers. */
  readonly vpcId: string;

  /**
   * `sweeper` deploys the `sweep` function alone, for a cluster that keeps its present controller.
   * @default 'controller'
   */
  readonly mode?: 'controller' | 'sweeper';

  /**
   * berth serves the Services whose `spec.loadBalancerClass` is this.
   * @default 'berth/nlb'
   */
  readonly loadBalancerClass?: string;

  /**
   * Tags for every load balancer, listener, target group and security group that berth makes. They win
   * over a Service's additional tags.
   * @default - none
   */
  readonly defaultTags?: Readonly<Record<string, string>>;

  /**
   * The security group that gets the rules which admit the load balancers to the nodes.
   * @default - each node's only security group, or else one that is tagged for the cluster
   */
  readonly nodeSecurityGroupId?: string;

  /**
   * Whether instance targets are checked on kube-proxy's health port. Turn it off where nothing answers
   * there, as with Cilium in kube-proxy's place.
   * @default true
   */
  readonly nodeHealthCheck?: boolean;

  /**
   * The API server's `--service-node-port-range`, which the node rules open to the load balancers.
   * @default [30000, 32767]
   */
  readonly nodePortRange?: readonly [number, number];

  /**
   * When nodes come or go, how many target groups berth updates a second. ELB allows four for the whole
   * account and region, so share that among the clusters there.
   * @default 3.3
   */
  readonly targetGroupsPerSecond?: number;

  /**
   * How long an orphan stays marked before it is deleted.
   * @default 600
   */
  readonly graceSeconds?: number;

  /**
   * Whether `sweep` deletes the orphans of other controllers. When off, it reports them, and no role
   * in the stack is allowed to delete them.
   * @default false
   */
  readonly includeForeign?: boolean;

  /**
   * Whether `sweep` also judges what was made for Ingresses and Gateways. It deletes those orphans only with
   * `includeForeign`. In the cluster it needs the role that `berth rbac --include-ingress` prints.
   * @default false
   */
  readonly includeIngress?: boolean;

  /**
   * The brake: a sweep that would delete more of a live cluster's load balancers than this deletes none.
   * @default 10
   */
  readonly maxDeletions?: number;

  /**
   * A Secrets Manager secret in the stack's region that holds a kubeconfig, for a cluster that is not on EKS.
   * @default - the EKS cluster called `clusterName` in the stack's account and region
   */
  readonly kubeconfigSecretArn?: string;

  /**
   * The KMS key of that secret, if it is a customer managed one.
   * @default - Secrets Manager's own key
   */
  readonly kubeconfigKeyArn?: string;

  /**
   * Whether the stack makes EKS access entries that put its roles in the Kubernetes group `berth`. Turn
   * it off for a cluster that uses only the `aws-auth` ConfigMap.
   * @default - true on EKS
   */
  readonly accessEntries?: boolean;

  /**
   * Subnets for the functions, to reach a private API endpoint. They need a route to AWS's APIs, by
   * NAT or by interface endpoints.
   * @default - the functions run outside the VPC
   */
  readonly subnetIds?: readonly string[];

  /**
   * The security group in front of a private API endpoint. It gets a rule that admits the functions on
   * port 443. Needs `subnetIds`.
   * @default - you admit {@link Berth.securityGroupId} yourself
   */
  readonly apiSecurityGroupId?: string;

  /**
   * An SNS topic that is told when an alarm starts and when it ends.
   * @default - the alarms notify nobody
   */
  readonly alarmTopicArn?: string;

  /**
   * Whether to make a CloudWatch dashboard.
   * @default true
   */
  readonly dashboard?: boolean;

  /**
   * The memory of the `watch` function, which always runs and so makes most of the idle bill. From about
   * 1,000 nodes, give it 256.
   * @default 152
   */
  readonly watchMemoryMb?: number;

  /**
   * How long the functions' logs are kept. It must be a period that CloudWatch Logs offers.
   * @default 30
   */
  readonly logRetentionDays?: number;

  /**
   * The least severe level that is logged.
   * @default 'info'
   */
  readonly logLevel?: 'debug' | 'info' | 'warn' | 'error';

  /**
   * Whether X-Ray traces the functions' invocations.
   * @default false
   */
  readonly tracing?: boolean;

  /**
   * The prefix of the names of the functions, queues, bus and alarms, and in the app the stack's name.
   * Setting it also gives the stack metrics of its own. When two clusters in one account and region
   * share a name, set it on both stacks.
   * @default - `berth-` and the cluster's name
   */
  readonly name?: string;
}
