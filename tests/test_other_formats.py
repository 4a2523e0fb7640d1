"""What the examples of docs/other-formats.md write, read back by each format's own library."""

import nibabel
import numpy as np
import pydicom
import tifffile
from astropy.io import fits
from test_docs import SAMPLES


def test_each_example_writes_a_quieter_file_with_the_same_header(folder):
    exec(SAMPLES["other-formats.md"], names := {})

    before, after = (pydicom.dcmread(name) for name in ("ct.dcm", "ct_denoised.dcm"))
    assert after.RescaleIntercept == before.RescaleIntercept
    assert after.SOPInstanceUID != before.SOPInstanceUID
    assert np.diff(after.pixel_array).std() < np.diff(before.pixel_array).std()
    assert abs(after.pixel_array.mean() - before.pixel_array.mean()) < 1

    error = nibabel.load("mri_denoised.nii.gz").get_fdata() - names["signal"]
    assert np.sqrt(np.mean(error**2)) < 10 / 3

    assert np.abs(fits.getdata("sky_denoised.fits") - 50).mean() < 50**0.5 / 3
    assert fits.getdata("sky_denoised.fits", "STD").shape == (64, 64)

    photo = tifffile.imread("photo_denoised.tif")
    assert photo.dtype == np.uint16
    assert photo[..., 1].std() < names["developed"][..., 1].std() / 2
