import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import uPlot from 'uplot'
import { count, duration } from '../../../runtime/health/wording.ts'
import type { Progress } from '../../overview.ts'
import type { Sample } from '../live.ts'

const HEIGHT = 110
const LEAST_SECONDS = 30
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 })
const clock = (seconds: number): string => new Date(seconds * 1000).toLocaleTimeString('en-GB')

type Figure = 'rate' | 'lag'

function optionsFor(box: HTMLElement, figure: Figure, label: string): uPlot.Options {
  const colour = (name: string) => (): string => getComputedStyle(box).getPropertyValue(`--${name}`)
  const axis = { stroke: colour('muted'), ticks: { show: false }, font: '11px system-ui, sans-serif' }
  return {
    width: box.clientWidth,
    height: HEIGHT,
    padding: [10, 26, 0, 0],
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: (_plot, first, last) => [Math.min(first, last - LEAST_SECONDS), last] },
      y: { range: (_plot, _least, most) => [0, Math.max(most * 1.15, 4)] },
    },
    axes: [
      { ...axis, size: 26, space: 90, grid: { show: false }, values: (_plot, times) => times.map(clock) },
      {
        ...axis,
        size: 46,
        space: 24,
        grid: { stroke: colour('line'), width: 1 },
        values: (_plot, amounts) => amounts.map((amount) => compact.format(amount)),
      },
    ],
    series: [
      { label: 'Time', value: (_plot, at: number | null) => (at === null ? '' : clock(at)) },
      {
        label,
        value: (_plot, amount: number | null) => count(amount),
        stroke: colour(figure),
        fill: () => `${colour(figure)()}22`,
        width: 2,
        points: { show: false },
      },
    ],
  }
}

function Chart({ data, figure, label }: { data: uPlot.AlignedData; figure: Figure; label: string }): VNode {
  const box = useRef<HTMLDivElement>(null)
  const plot = useRef<uPlot | null>(null)
  useEffect(() => {
    const element = box.current
    if (!element) return undefined
    const made = (plot.current = new uPlot(optionsFor(element, figure, label), data, element))
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }))
    observer.observe(element)
    const [scheme, redraw] = [matchMedia('(prefers-color-scheme: dark)'), (): void => made.redraw()]
    scheme.addEventListener('change', redraw)
    return () => {
      scheme.removeEventListener('change', redraw)
      observer.disconnect()
      made.destroy()
    }
  }, [])
  useEffect(() => plot.current?.setData(data), [data])
  return <div class="chart" ref={box} role="img" aria-label={`${label}, now ${count(data[1]?.at(-1))}`} />
}

export const sum = (amounts: readonly number[]): number => amounts.reduce((total, amount) => total + amount, 0)

interface Props {
  readonly history: readonly Sample[]
  readonly connectors: readonly { readonly name: string; readonly progress: Progress }[]
}

/** Throughput and lag of some connectors together. An unknown figure leaves a gap. */
export function Charts({ history, connectors }: Props): VNode {
  const series = (figure: Figure): uPlot.AlignedData => [
    history.map(({ at }) => at),
    history.map(({ figures }) => {
      const known = connectors.flatMap(({ name }) => figures.get(name)?.[figure] ?? [])
      return known.length === 0 ? null : sum(known)
    }),
  ]
  const lags = connectors.flatMap(({ progress }) => progress.lag ?? [])
  const behind = lags.length === 0 ? null : sum(lags.map(({ records }) => records))
  const oldest = behind ? `, the oldest for ${duration(Math.max(...lags.map(({ seconds }) => seconds)))}` : ''
  return (
    <div class="pair">
      <section class="card gauge" aria-label="Throughput">
        <h2>Throughput</h2>
        <p>
          <b>{count(sum(connectors.map(({ progress }) => progress.per_second.records)))}</b> records a second
        </p>
        <Chart data={series('rate')} figure="rate" label="Records/s" />
      </section>
      <section class="card gauge" aria-label="Lag">
        <h2>Lag</h2>
        <p>
          <b>{count(behind)}</b> {behind === null ? 'unknown without Kafka' : `records waiting${oldest}`}
        </p>
        <Chart data={series('lag')} figure="lag" label="Records" />
      </section>
    </div>
  )
}
