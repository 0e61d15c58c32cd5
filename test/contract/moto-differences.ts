/**
 * The cases that fail on moto, even with the corrections of ../e2e/harness/strict_moto.py, and why.
 * They still run there, and must fail, so that this list stays true.
 */
export const MOTO_DIFFERENCES: Record<string, string> = {
  "a group's name is taken whatever its case": 'moto compares the names of groups by case',
  'a description with a character that EC2 forbids is refused': 'moto checks no characters',
  'a name that starts with internal- is invalid': 'moto accepts any name for a load balancer',
  'two subnets in one zone are refused': 'moto accepts them',
  'an Elastic IP reads back with its subnet': 'moto keeps no addresses of a load balancer',
  'one zone is enough': "moto's SetSubnets demands two, as for an Application Load Balancer",
  'a load balancer made without security groups never gets one': 'moto adds them',
  'a tag with a comma is invalid': 'moto checks no characters',
  "a listener's protocol must suit its target group": 'moto accepts any pair',
  'an interval under five seconds is invalid': 'moto checks no ranges in a health check',
  'an unknown target group attribute is invalid': 'moto stores any key',
  'a target group serves only one load balancer': 'moto has no such limit',
  'an instance that does not exist is refused, and the rest of its batch registered':
    'moto registers invented instances',
  'one address is two targets on two ports': 'moto keys targets by id, so the second port replaces the first',
  'a deregistered target drains': 'moto drops it at once',
  'a target that no listener leads to is unused': 'moto calls every registered target healthy',
};
