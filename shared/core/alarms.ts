/** What each alarm means, by the end of its name. */
export const ALARMS = {
  'sweep-failing': 'No sweep has succeeded for 45 minutes.',
  'brake-engaged': 'A sweep found more load balancers to delete than maxDeletions, and deleted none.',
  'orphans-remain': 'For two hours, every sweep has found a load balancer whose Service or cluster is gone.',
  'watcher-silent': 'For 15 minutes, watch has not been able to follow the cluster and publish its changes.',
  'dead-letters': 'An event or a reconcile request was given up on.',
  'queue-old': 'A reconcile request has waited in a queue for 15 minutes.',
  'services-down': 'For three minutes, a Service that was Serving has not been.',
  'services-unready': 'For 15 minutes, every sweep has found a Service that has not been ready for ten.',
};

export type AlarmKey = keyof typeof ALARMS;
