import { defineConfig, int, oneOf, string } from '../../sdk/index.ts'

/** The consumer properties that tasks obey, besides those for connecting. Java's tuning keys are passed over. */
export const consumerConfig = defineConfig({
  'group.id': string({ doc: 'The consumer group. By default `connect-<name>`.', default: null }),
  'auto.offset.reset': oneOf(['earliest', 'latest', 'none'], {
    doc: 'Where to start in a partition that has no offset. An offset that is out of range always fails the task.',
    default: 'earliest',
  }),
  'isolation.level': oneOf(['read_committed', 'read_uncommitted'], {
    doc: 'Whether records of open and aborted Kafka transactions are left out.',
    default: 'read_committed',
  }),
  'session.timeout.ms': int({ doc: 'How long the group waits for a silent task.', default: 6000, min: 1 }),
  'heartbeat.interval.ms': int({ doc: 'How often a task tells its group that it is there.', default: 500, min: 1 }),
  'max.poll.interval.ms': int({
    doc: 'How long a sink may leave a call unanswered, with no sign of life, before it is given up.',
    default: 300_000,
    min: 1,
  }),
})
