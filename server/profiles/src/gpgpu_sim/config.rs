//! `gpgpusim.config`, and its echo at the top of a run's log.

use anyhow::Result;

use super::gpu::SimulatedGpu;
use crate::{Format, Profile};

pub const FORMAT: Format = Format::of_launch("gpgpu-sim-config", "GPGPU-Sim configuration");

pub fn recognises(text: &str) -> bool {
    text.contains("-gpgpu_shader_core_pipeline")
        && !super::log::recognises(text)
        && SimulatedGpu::parse(text).is_some()
}

pub fn read(text: &str) -> Result<Profile> {
    Ok(Profile {
        simulated_gpu: SimulatedGpu::parse(text),
        ..Profile::new(FORMAT)
    })
}

#[cfg(test)]
mod tests {
    use base::Limiter;

    use super::*;

    const MADE_UP: &str = "# -gpgpu_shader_cta 1\r\n-gpgpu_shader_core_pipeline 1536:32\r\n-gpgpu_shader_cta 4\r\n\
        -gpgpu_shader_cta 8 # the last wins\r\n-gpgpu_shader_registers 32768\r\n-gpgpu_shmem_size 49152\r\n";

    #[test]
    fn occupancy_follows_the_simulators_rule() {
        let gpu = SimulatedGpu::parse(MADE_UP).unwrap();
        let tied = gpu.occupancy(250, 17, 0).unwrap();
        assert_eq!(
            (tied.blocks_per_sm, tied.limiters),
            (6, vec![Limiter::Registers, Limiter::Warps])
        );
        assert_eq!(gpu.occupancy(32, 8, 0).unwrap().blocks_per_sm, 8);
        assert_eq!(
            gpu.occupancy(32, 8, 20000).unwrap().limiters,
            [Limiter::SharedMemory]
        );
    }

    #[test]
    fn the_transaction_size_depends_on_the_configuration() {
        let size = |text, bypasses_l1| {
            SimulatedGpu::parse(text)
                .unwrap()
                .transaction_bytes(bypasses_l1)
        };
        assert_eq!(size("-gpgpu_coalesce_arch 70", false), Some(32));
        assert_eq!(size("-gpgpu_coalesce_arch 20", false), Some(128));
        assert_eq!(size("-gpgpu_coalesce_arch 20", true), Some(32));
        assert_eq!(
            size("-gpgpu_coalesce_arch 35\n-gpgpu_gmem_skip_L1D 1", false),
            Some(32)
        );
        assert_eq!(size("-gpgpu_coalesce_arch 13", true), Some(128));
        assert_eq!(size(MADE_UP, false), None);
    }
}
