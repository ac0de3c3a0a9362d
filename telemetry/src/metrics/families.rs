//! Gathers samples into families, and writes them in Prometheus' text format.

use std::collections::BTreeMap;
use std::time::Duration;

use cofferdam_pool::Histogram;
use prometheus::TextEncoder;
use prometheus::proto::{self, LabelPair, Metric, MetricFamily, MetricType};

type Labels<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
pub(super) struct Page(BTreeMap<&'static str, MetricFamily>);

impl Page {
    pub(super) fn into_text(self) -> prometheus::Result<String> {
        TextEncoder.encode_to_string(&self.0.into_values().collect::<Vec<_>>())
    }

    pub(super) fn gauge(
        &mut self,
        name: &'static str,
        help: &str,
        labels: Labels<'_>,
        count: usize,
    ) {
        self.measure(name, help, labels, count as f64);
    }

    pub(super) fn measure(
        &mut self,
        name: &'static str,
        help: &str,
        labels: Labels<'_>,
        value: f64,
    ) {
        let mut gauge = proto::Gauge::default();
        gauge.set_value(value);
        self.sample(name, help, MetricType::GAUGE, labels).set_gauge(gauge);
    }

    pub(super) fn counter(
        &mut self,
        name: &'static str,
        help: &str,
        labels: Labels<'_>,
        count: u64,
    ) {
        let mut counter = proto::Counter::default();
        counter.set_value(count as f64);
        self.sample(name, help, MetricType::COUNTER, labels).set_counter(counter);
    }

    pub(super) fn histogram(
        &mut self,
        name: &'static str,
        help: &str,
        labels: Labels<'_>,
        times: &Histogram,
    ) {
        let mut so_far = 0;
        let buckets = times.buckets().filter_map(|(bound, count)| {
            so_far += count;
            // The encoder adds the infinite one, and none this short is worth a series.
            (Duration::from_micros(64)..Duration::MAX).contains(&bound).then_some((bound, so_far))
        });
        self.buckets(name, help, labels, buckets, (times.count(), times.sum()));
    }

    /// Each bucket counts all up to its bound.
    pub(super) fn buckets(
        &mut self,
        name: &'static str,
        help: &str,
        labels: Labels<'_>,
        buckets: impl Iterator<Item = (Duration, u64)>,
        (count, sum): (u64, Duration),
    ) {
        let buckets = buckets.map(|(bound, so_far)| {
            let mut bucket = proto::Bucket::default();
            bucket.set_upper_bound(bound.as_secs_f64());
            bucket.set_cumulative_count(so_far);
            bucket
        });
        let mut histogram = proto::Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(count);
        histogram.set_sample_sum(sum.as_secs_f64());
        self.sample(name, help, MetricType::HISTOGRAM, labels).set_histogram(histogram);
    }

    fn sample(
        &mut self,
        name: &'static str,
        help: &str,
        kind: MetricType,
        labels: Labels<'_>,
    ) -> &mut Metric {
        let family = self.0.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("cofferdam_{name}"));
            family.set_help(help.into());
            family.set_field_type(kind);
            family
        });
        let labels = labels.iter().map(|&(name, value)| {
            let mut label = LabelPair::default();
            label.set_name(name.into());
            label.set_value(value.into());
            label
        });
        family.mut_metric().push_mut(Metric::from_label(labels.collect()))
    }
}
