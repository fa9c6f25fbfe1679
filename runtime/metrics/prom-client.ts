// The four classes that we use. The package's own index loads 90 modules, most of them OpenTelemetry's.
// These files are below its public API, so its version is pinned.
import { createRequire } from 'node:module'
import type * as Prometheus from 'prom-client'

const require = createRequire(import.meta.url)

export const Counter = require('prom-client/lib/counter.js') as typeof Prometheus.Counter
export const Gauge = require('prom-client/lib/gauge.js') as typeof Prometheus.Gauge
export const Histogram = require('prom-client/lib/histogram.js') as typeof Prometheus.Histogram
export const Registry = require('prom-client/lib/registry.js') as typeof Prometheus.Registry
