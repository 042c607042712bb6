//! The figures of each card.

use std::borrow::Cow;

use base::Arch;

use super::Gpu;

/// Of cards with one first word, the commonest comes first.
pub const GPUS: &[Gpu] = &[
    // The device attributes in Nsight Compute reports.
    card("TITAN V", 70, 80, 1455, 653, 4608),
    card("Tesla V100-SXM2-32GB", 70, 80, 1530, 898, 6144),
    card("Tesla V100-PCIE-32GB", 70, 80, 1380, 898, 6144),
    card("GTX 1650", 75, 14, 1620, 192, 1024),
    card("GTX 1660 SUPER", 75, 22, 1815, 336, 1536),
    card("GTX 1660 Ti", 75, 24, 1830, 288, 1536),
    card("Quadro RTX 6000", 75, 72, 1770, 672, 6144),
    card("RTX 2060 SUPER", 75, 34, 1695, 448, 4096),
    card("RTX 2060 with Max-Q Design", 75, 30, 1185, 264, 3072),
    card("RTX 2070", 75, 36, 1440, 448, 4096),
    card("RTX 2070 SUPER", 75, 40, 1785, 448, 4096),
    card("RTX 2080 Ti", 75, 68, 1620, 616, 5632),
    card("T400 4GB", 75, 6, 1425, 80, 512),
    card("Tesla T4", 75, 40, 1590, 320, 4096),
    card("A100-SXM4-40GB", 80, 108, 1410, 1555, 40960),
    card("A100 80GB PCIe", 80, 108, 1410, 1935, 40960),
    card("A100-PCIE-40GB", 80, 108, 1410, 1555, 40960),
    card("A10", 86, 72, 1695, 600, 6144),
    card("A10G", 86, 80, 1710, 600, 6144),
    card("A40", 86, 84, 1740, 696, 6144),
    card("RTX 3050 Laptop GPU", 86, 16, 1035, 176, 1536),
    card("RTX 3050 Ti Laptop GPU", 86, 20, 1223, 176, 2048),
    card("RTX 3060", 86, 28, 1807, 360, 2304),
    card("RTX 3060 Laptop GPU", 86, 30, 1425, 336, 3072),
    card("RTX 3060 Ti", 86, 38, 1695, 448, 3072),
    card("RTX 3070 Ti", 86, 48, 1785, 608, 4096),
    card("RTX 3080", 86, 68, 1710, 760, 5120),
    card("RTX 3080 Laptop GPU", 86, 48, 1605, 448, 4096),
    card("RTX 3090", 86, 82, 1695, 936, 6144),
    card("RTX A6000", 86, 84, 1800, 768, 6144),
    card("RTX 4050 Laptop GPU", 89, 20, 2055, 192, 24576),
    card("RTX 4060", 89, 24, 2670, 272, 24576),
    card("RTX 4060 Ti", 89, 34, 2550, 288, 32768),
    card("RTX 4070 Laptop GPU", 89, 36, 1980, 256, 32768),
    card("RTX 4070 Ti SUPER", 89, 66, 2640, 672, 49152),
    card("RTX 4090", 89, 128, 2520, 1008, 73728),
    card("GH200 480GB", 90, 132, 1980, 4023, 61440),
    card("GH200 120GB", 90, 132, 1980, 4023, 61440),
    card("H100 80GB HBM3", 90, 132, 1980, 3352, 51200),
    card("H100 PCIe", 90, 114, 1755, 2039, 51200),
    card("H800", 90, 132, 1980, 3352, 51200),
    card("RTX 5060 Laptop GPU", 120, 26, 1455, 384, 32768),
    card("RTX 5060 Ti", 120, 36, 2617, 448, 32768),
    card("RTX 5090", 120, 170, 2407, 1792, 98304),
    // Nominal figures, which no report has confirmed.
    card("A100-SXM4-80GB", 80, 108, 1410, 2039, 40960),
    card("A30", 80, 56, 1440, 933, 24576),
    card("RTX 3070", 86, 46, 1725, 448, 4096),
    card("RTX 3080 Ti", 86, 80, 1665, 912, 6144),
    card("RTX 3090 Ti", 86, 84, 1860, 1008, 6144),
    card("L4", 89, 58, 2040, 300, 49152),
    card("L40", 89, 142, 2490, 864, 98304),
    card("L40S", 89, 142, 2520, 864, 98304),
    card("RTX 4070", 89, 46, 2475, 504, 36864),
    card("RTX 4070 SUPER", 89, 56, 2475, 504, 49152),
    card("RTX 4070 Ti", 89, 60, 2610, 504, 49152),
    card("RTX 4080", 89, 76, 2505, 717, 65536),
    card("RTX 4080 SUPER", 89, 80, 2550, 736, 65536),
    card("RTX 6000 Ada Generation", 89, 142, 2505, 960, 98304),
    card("H200", 90, 132, 1980, 4800, 51200),
    card("B200", 100, 148, 1965, 7672, 129536),
    card("RTX 5060", 120, 30, 2497, 448, 32768),
    card("RTX 5070", 120, 48, 2512, 672, 49152),
    card("RTX 5070 Ti", 120, 70, 2452, 896, 49152),
    card("RTX 5080", 120, 84, 2617, 960, 65536),
    card("RTX PRO 6000 Blackwell", 120, 188, 2617, 1792, 131072),
];

const fn card(name: &'static str, sm: u32, sms: u32, mhz: u32, gbps: u32, l2_kib: u64) -> Gpu {
    Gpu {
        name: Cow::Borrowed(name),
        arch: Arch::new(sm),
        sms,
        mhz,
        gbps,
        l2_bytes: l2_kib << 10,
    }
}
