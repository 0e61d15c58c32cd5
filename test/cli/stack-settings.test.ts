import { expect, test } from '@jest/globals';
import { forDeleting } from '../../cli/connect/stack-settings.ts';
import { parseSettings } from '../../shared/core/settings.ts';

const stack = (settings: object) =>
  parseSettings({ clusterName: 'prod', vpcId: 'vpc-00000000', ...settings });

test('a stack cannot widen what a command deletes, nor shorten its grace period', () => {
  expect(forDeleting(stack({ includeForeign: true, includeIngress: true, graceSeconds: 0 }))).toEqual(
    stack({}),
  );
});

test('a stack can lengthen the grace period', () => {
  expect(forDeleting(stack({ graceSeconds: 3600 })).graceSeconds).toBe(3600);
});
