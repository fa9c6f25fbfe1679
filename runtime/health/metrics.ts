import { Gauge, Registry } from '../metrics/prom-client.ts'
import { LEVELS } from './contract.ts'
import type { Symptom } from './facts.ts'
import { levelOf } from './verdict.ts'

/** The verdicts on some connectors, in Prometheus's text format. */
export function renderHealth(connectors: ReadonlyMap<string, readonly Symptom[]>): Promise<string> {
  const registry = new Registry()
  const gauge = (name: string, help: string, ...labels: string[]): InstanceType<typeof Gauge> =>
    new Gauge({ name, help, labelNames: ['connector', ...labels], registers: [registry] })
  const health = gauge('penstock_health', '0 is ok, 1 warning and 2 down. Take the highest of all workers.')
  const reasons = gauge('penstock_health_reason', 'The level of each reason why a connector is not ok.', 'reason')
  for (const [connector, symptoms] of connectors) {
    health.set({ connector }, LEVELS.indexOf(levelOf(symptoms)))
    for (const { code, level } of symptoms.toReversed()) reasons.set({ connector, reason: code }, LEVELS.indexOf(level))
  }
  return registry.metrics()
}
